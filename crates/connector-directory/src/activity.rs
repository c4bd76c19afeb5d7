//! Waking those who wait for a change, without waking every waiter for every call.

use std::{
    hash::{BuildHasher, RandomState},
    sync::OnceLock,
};

use tokio::sync::{Notify, futures::Notified};

/// Calls share this many signals, so one change wakes that small a part of the waiters.
const SIGNALS: usize = 256;

/// Changes that this replica makes in one workspace.
#[derive(Default)]
pub(crate) struct Activity {
    any: Notify,
    by_call: OnceLock<Box<[Notify]>>,
    hasher: RandomState,
}

impl Activity {
    pub(crate) fn any(&self) -> Notified<'_> {
        self.any.notified()
    }

    /// Resolves on a change to this call or to the settings, and now and then for no reason.
    pub(crate) fn of_call(&self, id: &str) -> Notified<'_> {
        self.signal(id).notified()
    }

    pub(crate) fn call_changed(&self, id: &str) {
        self.any.notify_waiters();
        self.signal(id).notify_waiters();
    }

    pub(crate) fn settings_changed(&self) {
        self.any.notify_waiters();
        self.by_call.get().into_iter().flatten().for_each(Notify::notify_waiters);
    }

    fn signal(&self, id: &str) -> &Notify {
        let signals = self.by_call.get_or_init(|| (0..SIGNALS).map(|_| Notify::new()).collect());
        &signals[self.hasher.hash_one(id) as usize % SIGNALS]
    }
}
