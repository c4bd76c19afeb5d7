//! Time passing without anyone waiting for it.

use std::time::Duration;

use connector_service::ports::Clock;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::{task::yield_now, time};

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
