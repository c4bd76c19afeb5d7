//! Memory for replies that are still arriving, shared out so that one tenant cannot take it all.

use std::sync::Arc;

use parking_lot::Mutex;

use super::HttpError;

pub(super) const DEFAULT_BYTES: usize = 1 << 30;
/// The part of each reply that is not counted.
const SMALL_BYTES: usize = 64 << 10;
/// How many tenants it takes to fill the whole.
const SHARES: usize = 4;
/// One part in this many of a share is there even when others have filled the whole.
const ASSURED_PARTS: usize = 16;

pub(super) struct Room {
    limit: usize,
    taken: Mutex<usize>,
}

impl Room {
    pub(super) fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, taken: Mutex::new(0) })
    }

    pub(super) fn share(self: &Arc<Self>) -> Arc<Share> {
        Arc::new(Share { whole: self.clone(), taken: Mutex::new(0) })
    }
}

/// One tenant's part.
pub(super) struct Share {
    whole: Arc<Room>,
    taken: Mutex<usize>,
}

impl Share {
    /// Replaces a claim of `old` bytes. A smaller one always fits.
    fn exchange(&self, old: usize, new: usize) -> Result<(), HttpError> {
        let (mut own, mut all) = (self.taken.lock(), self.whole.taken.lock());
        let limit = self.whole.limit / SHARES;
        let counted = |taken: usize| taken.saturating_sub(limit / ASSURED_PARTS);
        let own_after = *own - old + new;
        let all_after = *all - counted(*own) + counted(own_after);
        if own_after > limit {
            return Err(HttpError::Crowded(limit));
        }
        if all_after > self.whole.limit {
            return Err(HttpError::Crowded(self.whole.limit));
        }
        (*own, *all) = (own_after, all_after);
        Ok(())
    }
}

/// What one reply has taken. Dropping it gives that back.
pub(super) struct Claim {
    share: Arc<Share>,
    bytes: usize,
}

impl Claim {
    pub(super) fn new(share: Arc<Share>) -> Self {
        Self { share, bytes: 0 }
    }

    pub(super) fn resize(&mut self, bytes: usize) -> Result<(), HttpError> {
        let bytes = bytes.saturating_sub(SMALL_BYTES);
        if bytes != self.bytes {
            self.share.exchange(self.bytes, bytes)?;
            self.bytes = bytes;
        }
        Ok(())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = self.resize(0);
    }
}
