//! The stored side of a block.

use jiff::Timestamp;

/// What one holder has been granted and has spent in a period.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Lease {
    /// Who holds it.
    pub holder: String,
    /// All that it has been granted, less what it gave back.
    pub granted: u64,
    /// All that it has posted. On a plan with no limit this grows without any grant.
    pub spent: u64,
    /// When others may close it, unless it is renewed.
    pub expires: Timestamp,
    /// A closed lease holds nothing and can post nothing.
    pub closed: bool,
}

impl Lease {
    /// The credits that it keeps from others.
    pub fn unspent(&self) -> u64 {
        if self.closed { 0 } else { self.granted.saturating_sub(self.spent) }
    }
}
