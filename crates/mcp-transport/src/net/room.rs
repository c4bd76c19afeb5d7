//! Memory for replies that are still arriving, shared out so that one tenant cannot take it all.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;

use super::HttpError;

pub(super) const DEFAULT_BYTES: usize = 1 << 30;
/// The part of each reply that is not counted.
const SMALL_BYTES: usize = 64 << 10;
/// One part in this many of a share is there even when others have filled what it is a share of.
const ASSURED_PARTS: usize = 32;

/// All the room, or a tenant's share of half of it, which can be shared out again.
pub(super) struct Room {
    limit: usize,
    taken: Mutex<usize>,
    whole: Option<(Arc<Room>, Box<str>)>,
    shares: Mutex<HashMap<Box<str>, Weak<Room>>>,
}

impl Room {
    pub(super) fn new(limit: usize, whole: Option<(Arc<Self>, Box<str>)>) -> Arc<Self> {
        Arc::new(Self { limit, whole, taken: Mutex::new(0), shares: Mutex::default() })
    }

    pub(super) fn share(self: &Arc<Self>, tenant: &str) -> Arc<Self> {
        let mut shares = self.shares.lock();
        shares.get(tenant).and_then(Weak::upgrade).unwrap_or_else(|| {
            let share = Self::new(self.limit / 2, Some((self.clone(), tenant.into())));
            shares.insert(tenant.into(), Arc::downgrade(&share));
            share
        })
    }

    /// Replaces a claim of `old` bytes. A smaller one always fits.
    fn exchange(&self, old: usize, new: usize) -> Result<(), HttpError> {
        let mut taken = self.taken.lock();
        let after = *taken - old + new;
        if after > self.limit {
            return Err(HttpError::Crowded(self.limit));
        }
        if let Some((whole, _)) = &self.whole {
            let counted = |bytes: usize| bytes.saturating_sub(self.limit / ASSURED_PARTS);
            whole.exchange(counted(*taken), counted(after))?;
        }
        *taken = after;
        Ok(())
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        let Some((whole, tenant)) = &self.whole else { return };
        let mut shares = whole.shares.lock();
        // The tenant may have a new share already.
        if shares.get(tenant).is_some_and(|share| share.strong_count() == 0) {
            shares.remove(tenant);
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
        if bytes != self.bytes {
            self.room.exchange(self.bytes, bytes)?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tenant_keeps_its_assured_part_when_others_have_taken_the_rest() {
        const MIB: usize = 1 << 20;
        let whole = Room::new(DEFAULT_BYTES, None);
        let mut claims = ["a", "b", "c", "d"].map(|tenant| Claim::new(whole.share(tenant)));
        for (claim, most) in claims.iter_mut().zip([512, 512, 48, 16]) {
            claim.resize(most * MIB + SMALL_BYTES + 1).unwrap_err();
            claim.resize(most * MIB + SMALL_BYTES).unwrap();
        }
        drop(claims);
        assert_eq!((*whole.taken.lock(), whole.shares.lock().len()), (0, 0));
    }
}
