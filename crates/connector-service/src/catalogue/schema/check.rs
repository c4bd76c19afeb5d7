//! Checking arguments, in time and memory that grow no faster than they do.

use jsonschema::ValidationError;
use mcp_proto::{Arguments, Json, text::clean};
use serde_json::Value;

use super::{
    Validator, coerce, compile, cost,
    instance::Seen,
    meter::{Meter, steps_to_read_all},
};
use crate::limits::{CHECK_PASSES, CHECK_STEPS};

const MAX_SHOWN_FAULTS: usize = 10;
const MAX_FAULT_CHARS: usize = 400;
/// The validator gathers every fault before it gives one, each with a copy of its place in the
/// arguments and of a part of the schema. This is for those copies.
const MAX_FAULT_BYTES: usize = 8 << 20;

pub(in crate::catalogue) struct Checker {
    schema: Value,
    schema_bytes: usize,
    paths_per_name: usize,
    validator: Validator,
}

impl Checker {
    pub(in crate::catalogue) fn new(schema: Value) -> Result<Self, String> {
        Ok(Self {
            validator: compile(&schema)?,
            schema_bytes: schema.to_string().len(),
            paths_per_name: cost::paths_per_name(&schema),
            schema,
        })
    }

    /// The faults that are left once objects and lists sent as text have been decoded.
    pub(in crate::catalogue) fn check(&self, arguments: &mut Arguments) -> Option<String> {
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
        let problem = "the arguments do not fit the input schema";
        match fits {
            Some(true) => None,
            Some(false) => Some(match self.faults(arguments, steps) {
                Some(faults) => format!("{problem}: {faults}"),
                None => format!("{problem}, in too many ways to list"),
            }),
            None => Some(format!(
                "checking these arguments against the input schema takes over {steps} steps or \
                 nests too deeply; send fewer, shorter or flatter ones"
            )),
        }
    }

    /// Some of the faults; or else, if there are very many, the first.
    fn faults(&self, arguments: &Arguments, steps: usize) -> Option<String> {
        let each = self.schema_bytes + longest_path(arguments.members());
        let meter =
            || Meter::new(steps, (MAX_FAULT_BYTES / each).clamp(4, 2_000), self.paths_per_name);
        let several = meter().run(|meter| {
            let faults = self.validator.iter_errors(Seen::root(arguments, meter));
            faults.take(MAX_SHOWN_FAULTS).map(word).collect::<Vec<_>>().join("; ")
        });
        several.or_else(|| {
            meter().run(|meter| {
                self.validator.validate(Seen::root(arguments, meter)).err().map(word)
            })?
        })
    }
}

fn word(fault: ValidationError<'_>) -> String {
    let place = fault.instance_path().as_str();
    let place = if place.is_empty() { "arguments" } else { place.trim_start_matches('/') };
    let problem = match fault.kind() {
        // Its own wording counts the items, which a fault does not keep.
        jsonschema::error::ValidationErrorKind::AdditionalItems { limit } => {
            format!("the value has more than {limit} items")
        }
        _ => fault.masked_with("the value").to_string(),
    };
    clean(&format!("{place}: {problem}"), MAX_FAULT_CHARS)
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
