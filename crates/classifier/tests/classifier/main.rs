//! The classifiers, through their public interface.

mod offline;
mod table;
