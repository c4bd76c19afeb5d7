//! Fair queueing for connections.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::pool::queue;
use crate::Result;

/// A queue for each scope and kind of record, which lets only a few through to the database at a
/// time. A burst of one workspace's calls then waits here, and other work waits behind those few.
pub(crate) struct Lanes {
    width: usize,
    lanes: Mutex<HashMap<(String, String), Weak<Semaphore>>>,
}

impl Lanes {
    pub(crate) fn new(width: usize) -> Self {
        Self { width, lanes: Mutex::default() }
    }

    pub(crate) async fn enter(&self, scope: &str, kind: &str) -> Result<OwnedSemaphorePermit> {
        queue(self.lane((scope.into(), kind.into())).acquire_owned()).await
    }

    fn lane(&self, name: (String, String)) -> Arc<Semaphore> {
        let mut lanes = self.lanes.lock();
        if let Some(lane) = lanes.get(&name).and_then(Weak::upgrade) {
            return lane;
        }
        // Unused lanes go before the map would grow, so it follows the work in hand.
        if lanes.len() == lanes.capacity() {
            lanes.retain(|_, lane| lane.strong_count() > 0);
        }
        let lane = Arc::new(Semaphore::new(self.width));
        lanes.insert(name, Arc::downgrade(&lane));
        lane
    }
}
