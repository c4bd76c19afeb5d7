#![doc = include_str!("../README.md")]

mod query;
mod rank;
mod segment;
mod spelling;
mod term;
mod thesaurus;
mod words;

pub use rank::{Hit, search};
pub use segment::Segment;
