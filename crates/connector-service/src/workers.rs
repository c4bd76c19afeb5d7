//! Background work. Any replica may do any of it; the store decides who wins.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use jiff::Timestamp;

use crate::{Service, access::PRESENCE_INTERVAL, connectors::JobRoom};

const TICK: Duration = Duration::from_secs(1);
const PURGE_INTERVAL: Duration = Duration::from_secs(60);
const ACCOUNTS_AT_ONCE: usize = 4;

impl Service {
    pub(crate) fn spawn_workers(&self) {
        // Calls that drain still hold credits, so their leases are renewed to the very end.
        self.0.last_tasks.repeat("tending credits", TICK, self, |service| async move {
            let service = &service;
            stream::iter(service.0.accounts.all())
                .for_each_concurrent(ACCOUNTS_AT_ONCE, |(workspace, account)| async move {
                    account.tend(service, &workspace).await;
                })
                .await;
            Ok(())
        });
        self.0.tasks.repeat("closing idle sessions", TICK * 5, self, |service| async move {
            service.tend_sessions();
            Ok(())
        });
        self.0.tasks.repeat("expiring calls", TICK, self, |service| async move {
            service.lapse_due().await
        });
        self.0.tasks.repeat("sharing presence", PRESENCE_INTERVAL, self, |service| async move {
            service.share_presence().await
        });
        self.0.tasks.repeat("revoking tokens", TICK * 5, self, |service| async move {
            service.revoke_due().await
        });
        self.0.tasks.repeat("deleting expired data", PURGE_INTERVAL, self, |service| async move {
            while service.store().purge(Timestamp::now()).await? > 0 {}
            Ok(())
        });
        let room = JobRoom::default();
        self.0.tasks.repeat("starting builds", Duration::ZERO, self, move |service| {
            let room = room.clone();
            async move {
                let started = service.start_due_jobs(&room).await;
                let _ = tokio::time::timeout(TICK, service.0.job_waiting.notified()).await;
                started
            }
        });
    }
}
