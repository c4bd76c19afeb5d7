//! Whether a request has left.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

/// Whether a request may have reached its server. Clones share the flag.
///
/// The sender sets it before the first byte leaves, and clears it only on proof that the server
/// did nothing. The caller can read it at any time, also after dropping the request's future.
#[derive(Debug, Clone, Default)]
pub struct Sent(Arc<AtomicBool>);

impl Sent {
    /// False means that the server provably has not acted on the request.
    pub fn get(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }

    /// For whoever sends the request.
    pub fn set(&self, may_have_arrived: bool) {
        self.0.store(may_have_arrived, Ordering::Release);
    }
}
