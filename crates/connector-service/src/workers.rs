//! Background work. Any replica may do any of it; the store decides who wins.

use std::time::Duration;

use crate::Service;

const TICK: Duration = Duration::from_secs(1);
const PURGE_INTERVAL: Duration = Duration::from_secs(60);

impl Service {
    pub(crate) fn spawn_workers(&self) {
        self.0.tasks.repeat("expiring calls", TICK, self, |service| async move {
            service.lapse_due().await
        });
        self.0.tasks.repeat("deleting expired data", PURGE_INTERVAL, self, |service| async move {
            while service.store().purge(service.0.directory.now()).await? > 0 {}
            Ok(())
        });
    }
}
