//! The time of day.

use jiff::Timestamp;

/// Tells the time. Everything that is stored, or compared with a stored time, comes from here.
pub trait Clock: Send + Sync {
    /// The time now. It may step in either direction, and differ between replicas.
    fn now(&self) -> Timestamp;
}

/// The operating system's clock.
#[derive(Debug, Clone, Copy)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }
}
