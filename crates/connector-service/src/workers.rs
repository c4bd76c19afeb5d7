//! Background work. Any replica may do any of it; the store decides who wins.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use tokio::time::sleep;

use crate::{
    Result, Service, access::PRESENCE_INTERVAL, connectors::JobRoom, limits::SETTINGS_MAX_AGE,
};

const TICK: Duration = Duration::from_secs(1);
const PURGE_INTERVAL: Duration = Duration::from_secs(60);
const ACCOUNTS_AT_ONCE: usize = 4;

impl Service {
    pub(crate) fn spawn_workers(&self) {
        self.repeat("verifying settings", SETTINGS_MAX_AGE / 4, |service| async move {
            service.0.directory.verify().await
        });
        let tending = self.repeating("tending credits", TICK, |service| async move {
            let service = &service;
            stream::iter(service.0.directory.slots())
                .for_each_concurrent(ACCOUNTS_AT_ONCE, |slot| async move {
                    slot.account.tend(service, &slot.scope).await;
                })
                .await;
            Ok(())
        });
        // Calls that drain still hold credits, so their leases are renewed to the very end.
        tokio::spawn(self.0.drained.clone().run_until_cancelled_owned(tending));
        self.repeat("closing idle sessions", TICK * 5, |service| async move {
            service.tend_sessions();
            Ok(())
        });
        self.repeat("expiring calls", TICK, |service| async move { service.lapse_due().await });
        self.repeat("sharing presence", PRESENCE_INTERVAL, |service| async move {
            service.share_presence().await
        });
        self.repeat(
            "revoking tokens",
            TICK * 5,
            |service| async move { service.revoke_due().await },
        );
        self.repeat("deleting expired data", PURGE_INTERVAL, |service| async move {
            while service.store().purge(Timestamp::now()).await? > 0 {}
            Ok(())
        });
        let room = JobRoom::default();
        self.repeat("starting builds", Duration::ZERO, move |service| {
            let room = room.clone();
            async move {
                let started = service.start_due_jobs(&room).await;
                let _ = tokio::time::timeout(TICK, service.0.job_waiting.notified()).await;
                started
            }
        });
    }

    /// Runs `work` again and again until shutdown begins.
    pub(crate) fn repeat<F>(
        &self,
        what: &'static str,
        pause: Duration,
        work: impl Fn(Service) -> F + Send + 'static,
    ) where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.spawn_until_stopped(self.repeating(what, pause, work));
    }

    /// Never ends. A run of failures is logged once.
    fn repeating<F, W>(
        &self,
        what: &'static str,
        pause: Duration,
        work: W,
    ) -> impl Future<Output = ()> + use<F, W>
    where
        F: Future<Output = Result<()>>,
        W: Fn(Service) -> F,
    {
        let service = self.clone();
        async move {
            let mut failing = false;
            loop {
                let done = work(service.clone()).await;
                if let (Err(error), false) = (&done, failing) {
                    tracing::warn!(%error, "{what} failed");
                }
                failing = done.is_err();
                sleep(pause).await;
            }
        }
    }

    pub(crate) fn spawn_until_stopped(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.0.tasks.spawn(self.0.stopping.clone().run_until_cancelled_owned(work));
    }
}
