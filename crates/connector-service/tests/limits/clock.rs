//! Time passing without anyone waiting for it.

use std::time::Duration;

use connector_service::ports::{Change, Clock, Expect, Selection, Store, Transaction};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::{task::yield_now, time};

use crate::rig::{Rig, WORKSPACE};

pub(crate) const SECOND: Duration = Duration::from_secs(1);
pub(crate) const MINUTE: Duration = Duration::from_secs(60);

/// The calendar. It runs like the real one, from wherever it has been put.
#[derive(Default)]
pub(crate) struct ManualClock(Mutex<SignedDuration>);

impl ManualClock {
    pub(crate) fn advance(&self, span: Duration) {
        self.step(span.try_into().unwrap());
    }

    pub(crate) fn step(&self, span: SignedDuration) {
        *self.0.lock() += span;
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Timestamp {
        Timestamp::now() + *self.0.lock()
    }
}

/// Moves the runtime's clock on, and lets the deadlines that this passes take effect.
pub(crate) async fn skip(span: Duration) {
    struct Paused;
    impl Drop for Paused {
        fn drop(&mut self) {
            time::resume();
        }
    }
    time::pause();
    // A deadline may drop this very future.
    let _paused = Paused;
    time::advance(span).await;
    yield_now().await;
    yield_now().await;
}

impl Rig {
    /// Makes the records of one kind older.
    pub(crate) async fn age(&self, kind: &str, span: Duration) {
        let mut changes = Vec::new();
        for scope in [WORKSPACE, "*"] {
            let all = Selection { scope: scope.into(), kind: kind.into(), ..Selection::default() };
            for listed in self.store.list(&all, None, usize::MAX).await.unwrap() {
                let mut row = listed.row.unwrap();
                let mut body = serde_json::from_slice(&row.body).unwrap();
                backdate(&mut body, span);
                row.body = body.to_string().into();
                row.index.due = row.index.due.map(|due| due - span);
                row.index.expires = row.index.expires.map(|expires| expires - span);
                row.revision = row.revision.wrapping_add(1);
                changes.push(Change::Put(row, Expect::Anything));
            }
        }
        assert!(!changes.is_empty(), "there is no record of the kind {kind}");
        self.store.commit(Transaction { changes, ..Transaction::default() }).await.unwrap();
    }
}

fn backdate(value: &mut Value, span: Duration) {
    match value {
        Value::Object(members) => members.values_mut().for_each(|member| backdate(member, span)),
        Value::String(text) => {
            if let Ok(time) = text.parse::<Timestamp>() {
                *text = (time - span).to_string();
            }
        }
        _ => {}
    }
}
