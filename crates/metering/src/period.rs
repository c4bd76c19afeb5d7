//! Billing periods.

use jiff::{Timestamp, tz::Offset};
use serde::{Deserialize, Serialize};

/// A calendar month in UTC. It prints as `2027-01`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Period(i32);

impl Period {
    /// The period that `time` lies in.
    pub fn of(time: Timestamp) -> Self {
        let date = Offset::UTC.to_datetime(time);
        Self(i32::from(date.year()) * 12 + i32::from(date.month()) - 1)
    }

    /// The period with this [number](Self::number).
    pub fn from_number(number: i32) -> Self {
        Self(number)
    }

    /// Months since the year 0, for a store to index by.
    pub fn number(self) -> i32 {
        self.0
    }

    /// The period after it.
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    /// Its first instant.
    pub fn start(self) -> Timestamp {
        format!("{self}-01T00:00:00Z").parse().unwrap_or(Timestamp::MAX)
    }
}

impl std::fmt::Display for Period {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:04}-{:02}", self.0.div_euclid(12), self.0.rem_euclid(12) + 1)
    }
}
