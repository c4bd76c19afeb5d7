//! The ledger. An entry passes through three stages:
//!
//! 1. [`intake`] keeps it in memory, and on SQLite writes it to the [`journal`].
//! 2. [`post`] commits a batch of entries and charges their leases. Replicas do so side by side,
//!    each batch as one row of the inbox.
//! 3. [`sequence`] numbers what is in the inbox, one writer at a time, and packs it into
//!    [blocks](block), and adds it to the [`totals`].
//!
//! A query first moves everything on to the last stage.

mod block;
mod calls;
mod erase;
mod intake;
pub(crate) mod journal;
mod line;
mod post;
mod search;
pub(crate) mod sequence;
mod totals;
mod usage;

pub(crate) use erase::erase;
pub(crate) use intake::Intake;
pub(crate) use post::{forget_old_writers, record};
pub(crate) use search::entries;
pub(crate) use usage::usage;
