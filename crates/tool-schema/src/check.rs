//! Checking arguments, in time and memory that grow no faster than they do.

use jsonschema::ValidationError;
use mcp_proto::{Arguments, Json, text::clean};
use serde_json::Value;

use super::{
    ArgumentsError, Fault, SchemaError, Validator, coerce, compile, cost,
    instance::Seen,
    meter::{Meter, steps_to_read_all},
};
use crate::limits::{CHECK_PASSES, CHECK_STEPS};

const MAX_SHOWN_FAULTS: usize = 10;
const MAX_FAULT_CHARS: usize = 400;
/// The validator gathers every fault before it gives one, each with a copy of its place in the
/// arguments and of a part of the schema. This is for those copies.
const MAX_FAULT_BYTES: usize = 8 << 20;

/// A compiled input schema.
pub struct Checker {
    schema: Value,
    schema_bytes: usize,
    paths_per_name: usize,
    validator: Validator,
}

impl Checker {
    /// Compiles `schema` in its own dialect, without its faulty keywords.
    pub fn new(schema: Value) -> Result<Self, SchemaError> {
        Ok(Self {
            validator: compile(&schema)?,
            schema_bytes: schema.to_string().len(),
            paths_per_name: cost::paths_per_name(&schema),
            schema,
        })
    }

    /// Checks `arguments`, once objects and lists sent as text have been decoded in place.
    pub fn check(&self, arguments: &mut Arguments) -> Result<(), ArgumentsError> {
        let steps = CHECK_STEPS + CHECK_PASSES * steps_to_read_all(arguments.members());
        let fits = Meter::new(steps, 0, self.paths_per_name).run(|meter| {
            let fit = |arguments: &Arguments| {
                meter.can_hold(|| self.validator.is_valid(Seen::root(arguments, meter)))
            };
            fit(arguments) || {
                coerce::decode_nested(&self.schema, arguments, meter);
                fit(arguments)
            }
        });
        match fits {
            Some(true) => Ok(()),
            Some(false) => Err(ArgumentsError::Mismatch {
                faults: self.faults(arguments, steps).unwrap_or_default(),
            }),
            None => Err(ArgumentsError::TooCostly { steps }),
        }
    }

    /// Some of the faults; or else, if there are very many, the first.
    fn faults(&self, arguments: &Arguments, steps: usize) -> Option<Vec<Fault>> {
        let word = |fault: ValidationError<'_>| word(&fault, "arguments");
        let each = self.schema_bytes + longest_path(arguments.members());
        let meter =
            || Meter::new(steps, (MAX_FAULT_BYTES / each).clamp(4, 2_000), self.paths_per_name);
        let several = meter().run(|meter| {
            let faults = self.validator.iter_errors(Seen::root(arguments, meter));
            faults.take(MAX_SHOWN_FAULTS).map(word).collect()
        });
        several.or_else(|| {
            meter().run(|meter| {
                self.validator
                    .validate(Seen::root(arguments, meter))
                    .err()
                    .map(|fault| vec![word(fault)])
            })?
        })
    }
}

pub(super) fn word(fault: &ValidationError<'_>, root: &str) -> Fault {
    let place = fault.instance_path().as_str();
    let place = if place.is_empty() { root } else { place.trim_start_matches('/') };
    let problem = match fault.kind() {
        // Its own wording counts the items, which a fault does not keep.
        jsonschema::error::ValidationErrorKind::AdditionalItems { limit } => {
            format!("the value has more than {limit} items")
        }
        _ => fault.masked_with("the value").to_string(),
    };
    Fault { place: clean(place, MAX_FAULT_CHARS), problem: clean(&problem, MAX_FAULT_CHARS) }
}

fn longest_path(members: &[(String, Json)]) -> usize {
    fn within(value: &Json) -> usize {
        match value {
            Json::Object(members) => longest_path(members),
            Json::Array(items) => items.iter().map(within).max().unwrap_or(0),
            _ => 0,
        }
    }
    members.iter().map(|(name, value)| name.len() + within(value)).max().unwrap_or(0)
}
