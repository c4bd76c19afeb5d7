//! Memory for replies that are still arriving, shared out so that one server cannot take it all.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use super::HttpError;

pub(super) const DEFAULT_BYTES: usize = 1 << 30;
/// A reply of this size is never refused, whatever other servers do.
const SMALL_BYTES: usize = 64 << 10;
/// How many origins it takes to fill the whole.
const SHARES: usize = 4;

/// The room of a whole client, or the part of it that one origin may take.
pub(super) struct Room {
    limit: usize,
    taken: AtomicUsize,
    within: Option<Arc<Room>>,
}

impl Room {
    pub(super) fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, taken: AtomicUsize::new(0), within: None })
    }

    pub(super) fn share(self: &Arc<Self>) -> Arc<Self> {
        let limit = self.limit / SHARES;
        Arc::new(Self { limit, taken: AtomicUsize::new(0), within: Some(self.clone()) })
    }

    fn take(&self, bytes: usize) -> Result<(), HttpError> {
        let grown = |taken: usize| taken.checked_add(bytes).filter(|taken| *taken <= self.limit);
        self.taken
            .fetch_update(Relaxed, Relaxed, grown)
            .map_err(|_| HttpError::Crowded(self.limit))?;
        let outer = self.within.as_ref().map_or(Ok(()), |whole| whole.take(bytes));
        outer.inspect_err(|_| {
            self.taken.fetch_sub(bytes, Relaxed);
        })
    }

    fn give_back(&self, bytes: usize) {
        self.taken.fetch_sub(bytes, Relaxed);
        if let Some(whole) = &self.within {
            whole.give_back(bytes);
        }
    }
}

/// What one reply has taken. Dropping it gives that back.
pub(super) struct Claim {
    room: Arc<Room>,
    bytes: usize,
}

impl Claim {
    pub(super) fn new(room: Arc<Room>) -> Self {
        Self { room, bytes: 0 }
    }

    pub(super) fn resize(&mut self, bytes: usize) -> Result<(), HttpError> {
        let bytes = bytes.saturating_sub(SMALL_BYTES);
        if bytes > self.bytes {
            self.room.take(bytes - self.bytes)?;
        } else if bytes < self.bytes {
            self.room.give_back(self.bytes - bytes);
        }
        self.bytes = bytes;
        Ok(())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = self.resize(0);
    }
}
