//! The classifiers, through their public interface.

mod model;
mod offline;
mod table;
