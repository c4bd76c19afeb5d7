//! Checking arguments, in time and memory that grow no faster than they do.

use std::collections::HashSet;

use jsonschema::{PatternOptions, ValidationError, error::ValidationErrorKind};
use mcp_proto::{Arguments, Json, MAX_DEPTH, text::clean};
use serde_json::Value;

use crate::{
    ArgumentsError, Fault, SchemaError, Validator, convert,
    cost::{self, Cost},
    graph::{Graph, ROOT},
    instance::{Metered, Seen},
    limits::{CHECK_PASSES, CHECK_STEPS, MAX_SHOWN_FAULTS},
    meter::{Meter, Prices, steps_to_read_all},
    pattern, read, repair,
};

/// Arguments that a client adds to every tool for its own use. Gemini CLI orders its calls by this.
const CLIENT_KEYS: [&str; 1] = ["wait_for_previous"];

const MAX_FAULT_CHARS: usize = 400;
/// The validator gathers every fault before it gives one, each with a copy of its place in the
/// arguments and of a part of the schema. This is for those copies.
const MAX_FAULT_BYTES: usize = 8 << 20;
/// What a fault takes besides those.
const BYTES_PER_FAULT: usize = 512;
/// So many subschemas that need no look at the value count as one step.
const CONSTANTS_PER_STEP: usize = 4;

/// A compiled input schema.
pub struct Checker {
    graph: Graph,
    cost: Cost,
    /// How deep the arguments may be.
    levels: usize,
    prices: Prices,
    /// Those of [`CLIENT_KEYS`] that are not also the tool's own.
    client_keys: Vec<&'static str>,
    validator: Validator,
}

impl Checker {
    /// Compiles `schema` in its own dialect, without its faulty keywords. Nothing is fetched.
    pub fn new(schema: Value) -> Result<Self, SchemaError> {
        let mut graph = read::read(&schema);
        repair::skip_inverting_keywords(&mut graph);
        // Later repairs only take away, so this stays an upper bound.
        let (cost, levels) = Cost::of(&graph)?;
        let bytes = cost::bytes_per_pattern(&graph)?;
        let options = jsonschema::options_for::<Metered>()
            .offline()
            .with_draft(graph.draft)
            .with_pattern_options(
                PatternOptions::regex().size_limit(bytes).dfa_size_limit(bytes / 4),
            );
        let options = pattern::metered(options);
        let validator = options.build(&graph.to_schema()).or_else(|_| {
            repair::skip_faulty_keywords(&mut graph, |part| options.build(part).is_ok());
            repair::skip_inverting_keywords(&mut graph);
            options.build(&graph.to_schema())
        });
        Ok(Self {
            validator: validator.map_err(|fault| SchemaError::Invalid(word(&fault, "schema")))?,
            prices: Prices {
                steps_per_value: 1 + cost.constants / CONSTANTS_PER_STEP,
                paths_per_name: cost::paths_per_name(&graph),
            },
            client_keys: CLIENT_KEYS.into_iter().filter(|key| !declares(&graph, key)).collect(),
            cost,
            levels,
            graph,
        })
    }

    /// Checks `arguments`, and leaves them as they are to be sent. Keys that a client added are
    /// dropped. Arguments that fit are otherwise never changed; those that do not are first
    /// [converted](crate#conversions).
    pub fn check(&self, arguments: &mut Arguments) -> Result<(), ArgumentsError> {
        self.client_keys.iter().for_each(|key| arguments.remove(key));
        let levels = self.levels;
        if levels < MAX_DEPTH && depth(arguments) > levels {
            return Err(ArgumentsError::TooDeep { levels });
        }
        let steps = CHECK_STEPS + CHECK_PASSES * steps_to_read_all(arguments.members());
        if self.fits(arguments, steps)? {
            return Ok(());
        }
        let is_changed = convert::convert(&self.graph, arguments, steps, levels);
        if is_changed && self.fits(arguments, steps)? {
            return Ok(());
        }
        Err(ArgumentsError::Mismatch { faults: self.faults(arguments, steps).unwrap_or_default() })
    }

    fn fits(&self, arguments: &Arguments, steps: usize) -> Result<bool, ArgumentsError> {
        let fits = Meter::new(steps, 0, self.prices)
            .run(|meter| meter.can_hold(|| self.validator.is_valid(Seen::root(arguments, meter))));
        fits.ok_or(ArgumentsError::TooCostly { steps })
    }

    /// Some of the faults; or else, if there are very many, the first.
    fn faults(&self, arguments: &Arguments, steps: usize) -> Option<Vec<Fault>> {
        let each = BYTES_PER_FAULT + longest_path(arguments.members());
        // When the meter runs out, each value that the validator is inside can still give all of
        // its own faults.
        let per_value = self.cost.faults.saturating_mul(each).saturating_add(self.cost.fault_bytes);
        if per_value.saturating_mul(depth(arguments) + 1) > 2 * MAX_FAULT_BYTES {
            return None;
        }
        let most = (MAX_FAULT_BYTES / (each + self.cost.fault_bytes)).clamp(4, 2_000);
        let word = |fault: ValidationError<'_>| word(&fault, "arguments");
        let several = Meter::new(steps, most, self.prices).run(|meter| {
            let faults = self.validator.iter_errors(Seen::root(arguments, meter));
            faults.take(MAX_SHOWN_FAULTS).map(word).collect()
        });
        several.or_else(|| {
            Meter::new(steps, most, self.prices).run(|meter| {
                self.validator
                    .validate(Seen::root(arguments, meter))
                    .err()
                    .map(word)
                    .into_iter()
                    .collect()
            })
        })
    }
}

/// Whether any part of the schema that applies to the arguments as a whole names `key`.
fn declares(graph: &Graph, key: &str) -> bool {
    let (mut ahead, mut seen) = (vec![ROOT], HashSet::new());
    while let Some(node) = ahead.pop().map(|id| &graph[id]) {
        if node.property(key).is_some() || node.required().iter().any(|name| name == key) {
            return true;
        }
        ahead.extend(node.in_place().filter(|id| seen.insert(*id)));
    }
    false
}

fn word(fault: &ValidationError<'_>, root: &str) -> Fault {
    let place = fault.instance_path().as_str();
    let place = if place.is_empty() { root } else { place.trim_start_matches('/') };
    let problem = match fault.kind() {
        // Its own wording counts the items, which a fault does not keep.
        ValidationErrorKind::AdditionalItems { limit } => {
            format!("the value has more than {limit} items")
        }
        _ => fault.masked_with("the value").to_string(),
    };
    Fault { place: clean(place, MAX_FAULT_CHARS), problem: clean(&problem, MAX_FAULT_CHARS) }
}

/// How many lists and objects lie around the deepest value.
fn depth(arguments: &Arguments) -> usize {
    fn within(value: &Json) -> usize {
        let deepest = match value {
            Json::Object(members) => members.iter().map(|(_, member)| within(member)).max(),
            Json::Array(items) => items.iter().map(within).max(),
            _ => None,
        };
        deepest.map_or(0, |depth| depth + 1)
    }
    1 + arguments.iter().map(|(_, value)| within(value)).max().unwrap_or(0)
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
