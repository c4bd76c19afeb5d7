//! The ledger. An entry passes through three stages, each of which works on larger batches:
//!
//! 1. [`intake`] keeps it in memory, and on SQLite writes it to the [`journal`].
//! 2. [`post`] commits a batch to the inbox as one row, and charges its leases.
//! 3. [`filing`] numbers what is in the inbox, packs it into blocks and indexes those.
//!
//! A read first moves everything on to the last stage.

mod erase;
mod filing;
mod index;
mod intake;
pub(crate) mod journal;
mod line;
mod post;
mod rows;
mod search;
mod usage;

pub(crate) use erase::erase;
pub(crate) use filing::{Filer, file_all, lock as filing_lock};
pub(crate) use intake::Intake;
pub(crate) use post::{forget_old_writers, record};
pub(crate) use search::entries;
pub(crate) use usage::usage;
