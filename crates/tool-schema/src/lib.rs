#![doc = include_str!("../README.md")]

mod check;
mod convert;
mod cost;
mod error;
mod graph;
mod instance;
pub mod limits;
mod listing;
mod meter;
mod pattern;
mod read;
mod repair;

pub use check::Checker;
pub use error::{ArgumentsError, Fault, SchemaError};
pub use listing::{cleaned, for_model, without};

type Validator = jsonschema::Validator<instance::Metered>;
type Options = jsonschema::ValidationOptions<
    'static,
    std::sync::Arc<dyn jsonschema::Retrieve>,
    instance::Metered,
>;
