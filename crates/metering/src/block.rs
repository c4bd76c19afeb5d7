//! Leased credits in memory.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::SeqCst},
};

/// The credits that this process has leased and not yet reserved.
#[derive(Debug, Default)]
pub struct Block {
    free: Arc<AtomicU64>,
}

impl Block {
    /// Adds a grant.
    pub fn add(&self, credits: u64) {
        self.free.fetch_add(credits, SeqCst);
    }

    /// Sets one credit aside for a call, if there is one.
    pub fn reserve(&self) -> Option<Reservation> {
        // Counted as open before the credit leaves, so that the block never looks settled early.
        let free = Arc::clone(&self.free);
        free.fetch_update(SeqCst, SeqCst, |credits| credits.checked_sub(1)).ok()?;
        Some(Reservation(Some(free)))
    }

    /// Takes out every free credit, to give back to the pool.
    pub fn drain(&self) -> u64 {
        self.free.swap(0, SeqCst)
    }

    /// Whether it has neither free credits nor open reservations.
    pub fn is_settled(&self) -> bool {
        Arc::strong_count(&self.free) == 1 && self.free.load(SeqCst) == 0
    }
}

/// One credit, set aside. Dropping it releases the credit.
#[derive(Debug)]
#[must_use]
pub struct Reservation(Option<Arc<AtomicU64>>);

impl Reservation {
    /// Spends the credit.
    pub fn post(mut self) {
        self.0 = None;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if let Some(free) = &self.0 {
            free.fetch_add(1, SeqCst);
        }
    }
}
