//! Finding the leases whose holders have died.
//!
//! A lease's `expires` is by its holder's clock, which may be far from ours. Closing a live lease
//! would give its credits out twice. So one counts as abandoned only when we have seen for
//! ourselves that it was not renewed.

use std::collections::HashMap;

use connector_model::{
    limits::LEASE,
    ports::{Change, Charge, LeaseChange},
};
use jiff::Timestamp;
use tokio::time::Instant;

/// A lease that keeps credits, and its expiry, which each renewal changes.
pub(super) type OpenLease = (Charge, Timestamp);

/// When each lease was first seen as it is now.
#[derive(Default)]
pub(super) struct Watch(HashMap<OpenLease, Instant>);

impl Watch {
    pub(super) fn add(&mut self, open: &[OpenLease]) {
        for lease in open {
            self.0.entry(lease.clone()).or_insert_with(Instant::now);
        }
    }

    /// Forgets the leases that have moved on, and gives the changes that close the abandoned ones.
    /// A renewal that comes first makes its lease's change do nothing.
    pub(super) fn abandoned(&mut self, open: &[OpenLease]) -> Vec<Change> {
        self.0.retain(|lease, _| open.contains(lease));
        let overdue = self.0.iter().filter(|(_, since)| since.elapsed() >= LEASE);
        let close = |(charge, expires): &OpenLease| {
            Change::Lease(charge.clone(), LeaseChange::CloseIfExpired(*expires))
        };
        overdue.map(|(lease, _)| close(lease)).collect()
    }

    pub(super) fn is_due(&self) -> bool {
        self.0.values().any(|since| since.elapsed() >= LEASE)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
