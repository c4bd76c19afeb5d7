//! A workspace's credits for one period, and their division among processes.
//!
//! A process leases a block from the pool and spends from it in memory. Spending moves a credit
//! from leased to used and leaves their sum alone, so only grants have to be serialised.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Period, Plan};

/// The most credits that one grant gives.
const MAX_BLOCK: u64 = 2_000;

/// A grant takes this fraction of what is free, so blocks shrink as the pool empties.
const BLOCK_FRACTION: u64 = 16;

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

    /// Whether it keeps credits that its holder, presumed dead, will never give back.
    pub fn is_abandoned(&self, now: Timestamp) -> bool {
        self.unspent() > 0 && self.expires <= now
    }
}

/// How far a pool has run down.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Under 80% is used.
    Ample,
    /// At least 80% is used.
    Low,
    /// Nothing is left.
    Empty,
}

/// The part of a workspace's credits that its plan does not give.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pool {
    period: Period,
    top_ups: u64,
    warned: Level,
}

impl Pool {
    /// A pool with no top-ups.
    pub fn new(period: Period) -> Self {
        Self { period, top_ups: 0, warned: Level::Ample }
    }

    /// The period that it is for.
    pub fn period(&self) -> Period {
        self.period
    }

    /// The pool of a later `period`. The plan's credits are used first, and unused top-ups carry
    /// over. `leases` are those of the period that ends.
    #[must_use]
    pub fn roll(&self, period: Period, plan: &Plan, leases: &[Lease]) -> Self {
        let used = self.balance(plan, leases).used;
        let beyond_plan = plan.credits.map_or(0, |credits| used.saturating_sub(credits));
        Self { top_ups: self.top_ups.saturating_sub(beyond_plan), ..Self::new(period) }
    }

    /// Adds credits.
    pub fn top_up(&mut self, amount: u64) {
        self.top_ups = self.top_ups.saturating_add(amount);
    }

    /// Where the pool stands, given every lease of its period.
    pub fn balance(&self, plan: &Plan, leases: &[Lease]) -> Balance {
        let extra = self.top_ups.saturating_add(plan.overage);
        Balance {
            limit: plan.credits.map(|credits| credits.saturating_add(extra)),
            used: leases.iter().map(|lease| lease.spent).sum(),
            leased: leases.iter().map(Lease::unspent).sum(),
            top_ups: self.top_ups,
        }
    }

    /// Arms again the warnings that a pool which has grown is no longer down to.
    pub fn relax(&mut self, balance: &Balance) {
        self.warned = self.warned.min(balance.level());
    }

    /// Notes the pool's level, and returns it if it is worse than the last one noted.
    pub fn warn(&mut self, balance: &Balance) -> Option<Level> {
        let before = std::mem::replace(&mut self.warned, balance.level());
        (self.warned > before).then_some(self.warned)
    }
}

/// A pool's figures at one moment.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Balance {
    /// The plan's credits and overage plus the top-ups; none on a plan with no limit.
    pub limit: Option<u64>,
    /// Posted in this period.
    pub used: u64,
    /// Granted and not yet posted.
    pub leased: u64,
    /// Topped up, or carried over, for this period.
    pub top_ups: u64,
}

impl Balance {
    /// What can still be used; none on a plan with no limit.
    pub fn remaining(&self) -> Option<u64> {
        self.limit.map(|limit| limit.saturating_sub(self.used))
    }

    /// The size of the next grant. Zero when every credit is used or leased.
    pub fn next_block(&self) -> u64 {
        let free = self.remaining().unwrap_or(u64::MAX).saturating_sub(self.leased);
        free.div_ceil(BLOCK_FRACTION).min(MAX_BLOCK)
    }

    /// How far the pool has run down.
    pub fn level(&self) -> Level {
        match self.limit {
            Some(limit) if self.used >= limit => Level::Empty,
            Some(limit) if self.used >= limit - limit / 5 => Level::Low,
            _ => Level::Ample,
        }
    }
}
