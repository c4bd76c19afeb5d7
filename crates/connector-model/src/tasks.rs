//! Background work, and how it ends.

use std::time::Duration;

use tokio::{task::JoinHandle, time::sleep};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::Result;

/// The tasks of one service. Clones share them.
#[derive(Debug, Clone, Default)]
pub struct Tasks {
    tracker: TaskTracker,
    stopping: CancellationToken,
}

impl Tasks {
    /// Starts work that must not be cut short: shutting down waits for it.
    pub fn spawn<F>(&self, work: F) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        self.tracker.spawn(work)
    }

    /// Starts work that is dropped when shutdown begins.
    pub fn spawn_until_stopped(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.spawn(self.stopping.clone().run_until_cancelled_owned(work));
    }

    /// Runs `work` on a clone of `owner` again and again, until shutdown begins.
    pub fn repeat<T, F>(
        &self,
        what: &'static str,
        pause: Duration,
        owner: &T,
        work: impl Fn(T) -> F + Send + 'static,
    ) where
        T: Clone + Send + 'static,
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let owner = owner.clone();
        self.spawn_until_stopped(async move {
            let mut was_failing = false;
            loop {
                let done = work(owner.clone()).await;
                // An outage would otherwise fill the log with the same line.
                if let (Err(error), false) = (&done, was_failing) {
                    tracing::warn!(%error, "{what} failed");
                }
                was_failing = done.is_err();
                sleep(pause).await;
            }
        });
    }

    /// Cancelled when shutdown begins.
    pub fn stopping(&self) -> &CancellationToken {
        &self.stopping
    }

    /// Begins shutdown, and waits for every task to end.
    pub async fn finish(&self) {
        self.stopping.cancel();
        self.tracker.close();
        self.tracker.wait().await;
    }
}
