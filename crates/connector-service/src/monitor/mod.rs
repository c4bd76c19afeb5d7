//! What an operator sees of this replica: logs and counters, both drawn from the ledger's entries.

mod counters;
mod log;
mod store;

pub(crate) use counters::Counters;
pub use counters::{Durations, Statistics};
use mcp_proto::Digest;
pub(crate) use store::ObservedStore;

use crate::{Result, Right, Service};

impl Service {
    /// This replica's counters, for the operator's key or [`Config::metrics_key`](crate::Config).
    /// Neither needs the store.
    pub async fn statistics(&self, key: &str) -> Result<Statistics> {
        let scraper = self.config().metrics_key.as_ref().map(|key| Digest::of([key.expose()]));
        if scraper != Some(Digest::of([key])) {
            self.authenticate(key, None).await?.require(Right::Operate)?;
        }
        let is_ready = self.0.directory.is_verified() && !self.is_stopping();
        Ok(self.0.counters.read(is_ready, self.store().unreadable()))
    }
}
