//! Background work. Any replica may do any of it; the store decides who wins.

use std::time::Duration;

use crate::{Service, connectors::JobRoom};

const TICK: Duration = Duration::from_secs(1);
const PURGE_INTERVAL: Duration = Duration::from_secs(60);

impl Service {
    pub(crate) fn spawn_workers(&self) {
        self.0.tasks.repeat("closing idle sessions", TICK * 5, self, |service| async move {
            service.tend_sessions();
            Ok(())
        });
        self.0.tasks.repeat("expiring calls", TICK, self, |service| async move {
            service.lapse_due().await
        });
        self.0.tasks.repeat("revoking tokens", TICK * 5, self, |service| async move {
            service.revoke_due().await
        });
        self.0.tasks.repeat("deleting expired data", PURGE_INTERVAL, self, |service| async move {
            while service.store().purge(service.0.directory.now()).await? > 0 {}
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
