#![doc = include_str!("../README.md")]

mod check;
mod coerce;
mod cost;
mod error;
mod instance;
pub mod limits;
mod meter;
mod pattern;
mod repair;

use std::sync::Arc;

pub use check::Checker;
pub use error::{ArgumentsError, Fault, SchemaError};
use jsonschema::{PatternOptions, Retrieve};
use mcp_proto::text::clean;
use serde_json::Value;

use crate::limits::MAX_TEXT_CHARS;

type Validator = jsonschema::Validator<instance::Metered>;
type Options = jsonschema::ValidationOptions<'static, Arc<dyn Retrieve>, instance::Metered>;

/// Keywords whose subschemas apply to the same value as the schema that holds them.
const IN_PLACE: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// Compiles a schema in its own dialect, without its faulty keywords. Nothing is ever fetched.
fn compile(schema: &Value) -> Result<Validator, SchemaError> {
    cost::check(schema)?;
    let pattern_bytes = cost::bytes_per_pattern(schema);
    let patterns =
        PatternOptions::regex().size_limit(pattern_bytes).dfa_size_limit(pattern_bytes / 4);
    let options =
        jsonschema::options_for::<instance::Metered>().offline().should_validate_formats(false);
    let options = pattern::metered(options.with_pattern_options(patterns));
    repair::compile(schema, |schema| options.build(schema))
}

/// The subschema that a local `$ref` points to.
fn referent<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    root.pointer(local_pointer(schema)?)
}

fn local_pointer(schema: &Value) -> Option<&str> {
    schema.get("$ref")?.as_str()?.strip_prefix('#')
}

/// `schema` with no mention of these top-level properties.
pub fn without(mut schema: Value, names: &[String]) -> Value {
    let (mut ahead, mut seen) = (vec![String::new()], std::collections::HashSet::new());
    while let Some(pointer) = ahead.pop().filter(|_| !names.is_empty()) {
        let Some(part) = schema.pointer_mut(&pointer).filter(|_| seen.insert(pointer.clone()))
        else {
            continue;
        };
        if let Some(Value::Object(properties)) = part.get_mut("properties") {
            properties.retain(|name, _| !names.contains(name));
        }
        if let Some(Value::Array(required)) = part.get_mut("required") {
            required.retain(|required| !names.iter().any(|name| required == name));
        }
        ahead.extend(local_pointer(part).map(str::to_owned));
        for keyword in IN_PLACE {
            let branches = part.get(keyword).and_then(Value::as_array).map_or(0, Vec::len);
            ahead.extend((0..branches).map(|at| format!("{pointer}/{keyword}/{at}")));
        }
    }
    schema
}

/// `schema` with every text in it capped and stripped of invisible characters. Header annotations
/// go too: they concern the hop to the server, whose headers come from the final arguments.
pub fn for_model(schema: Value) -> Value {
    let text = |text: &str| clean(text, MAX_TEXT_CHARS);
    match schema {
        Value::String(string) => text(&string).into(),
        Value::Array(items) => items.into_iter().map(for_model).collect(),
        Value::Object(members) => (members.into_iter())
            .map(|(key, value)| (text(&key), for_model(value)))
            .filter(|(key, value)| !(key == mcp_proto::header::ANNOTATION && value.is_string()))
            // Stripping can turn a harmless key into this one.
            .filter(|(key, _)| !key.starts_with(mcp_proto::RESERVED_PREFIX))
            .collect(),
        other => other,
    }
}
