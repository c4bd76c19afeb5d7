//! A bound on the large calls that are in memory at once, shared out by workspace.

use std::sync::Arc;

use connector_model::{
    Error, Result,
    limits::{
        LOADED_CALLS_WAIT, MAX_LOADED_CALL_BYTES, MAX_WORKSPACE_LOADED_CALL_BYTES, SMALL_CALL_BYTES,
    },
};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use super::turns::WhileUsed;

pub(super) struct Memory {
    all: Arc<Semaphore>,
    by_workspace: WhileUsed<Semaphore>,
}

/// Memory that is set aside for a stored call, until the last clone of this is dropped.
#[derive(Debug, Clone)]
pub struct Reservation {
    _permits: Arc<[OwnedSemaphorePermit; 2]>,
}

impl Default for Memory {
    fn default() -> Self {
        Self {
            all: Arc::new(Semaphore::new(MAX_LOADED_CALL_BYTES as usize)),
            by_workspace: WhileUsed::default(),
        }
    }
}

impl Memory {
    /// Waits its turn for `bytes`. Small calls need none: the limit on connections bounds them.
    pub(super) async fn reserve(&self, workspace: &str, bytes: u64) -> Result<Option<Reservation>> {
        if bytes <= SMALL_CALL_BYTES {
            return Ok(None);
        }
        let share = MAX_WORKSPACE_LOADED_CALL_BYTES;
        let own = self.by_workspace.get(workspace, || Semaphore::new(share as usize));
        let bytes = u32::try_from(bytes).map_or(share, |bytes| bytes.min(share));
        // A workspace queues for its own share first, so it has few places in the common queue.
        let acquiring = async {
            let own = own.acquire_many_owned(bytes).await.ok()?;
            Some([own, self.all.clone().acquire_many_owned(bytes).await.ok()?])
        };
        let busy =
            || Error::limit((share >> 20) as usize, "MiB of stored calls being read at once");
        let permits =
            timeout(LOADED_CALLS_WAIT, acquiring).await.ok().flatten().ok_or_else(busy)?;
        Ok(Some(Reservation { _permits: Arc::new(permits) }))
    }
}
