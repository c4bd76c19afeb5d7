//! Leased credits in memory.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::SeqCst},
};

/// The credits that this process has leased and not yet posted.
#[derive(Debug, Default)]
pub struct Block(Arc<Counts>);

#[derive(Debug, Default)]
struct Counts {
    free: AtomicU64,
    /// Free or reserved. A credit that moves between the two leaves this alone, so one load tells
    /// whether the block is settled.
    held: AtomicU64,
}

impl Block {
    /// Adds a grant.
    pub fn add(&self, credits: u64) {
        self.0.held.fetch_add(credits, SeqCst);
        self.0.free.fetch_add(credits, SeqCst);
    }

    /// Sets one credit aside for a call, if there is one.
    pub fn reserve(&self) -> Option<Reservation> {
        self.0.free.fetch_update(SeqCst, SeqCst, |credits| credits.checked_sub(1)).ok()?;
        Some(Reservation(Some(Arc::clone(&self.0))))
    }

    /// Takes out every free credit, to give back to the pool.
    pub fn drain(&self) -> u64 {
        let credits = self.0.free.swap(0, SeqCst);
        self.0.held.fetch_sub(credits, SeqCst);
        credits
    }

    /// Whether it has neither free credits nor open reservations.
    pub fn is_settled(&self) -> bool {
        self.0.held.load(SeqCst) == 0
    }
}

/// One credit, set aside. Dropping it releases the credit.
#[derive(Debug)]
#[must_use]
pub struct Reservation(Option<Arc<Counts>>);

impl Reservation {
    /// Spends the credit.
    pub fn post(mut self) {
        if let Some(counts) = self.0.take() {
            counts.held.fetch_sub(1, SeqCst);
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if let Some(counts) = &self.0 {
            counts.free.fetch_add(1, SeqCst);
        }
    }
}
