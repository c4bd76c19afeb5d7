//! The crate through its public interface.
#![expect(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod bounds;
mod conversions;
mod dialects;
mod listing;
mod repair;

use mcp_proto::Arguments;
use serde_json::{Value, json};
use tool_schema::{ArgumentsError, Checker};

/// The arguments as they would be sent.
fn check(schema: &Value, arguments: &str) -> Result<String, ArgumentsError> {
    let mut arguments = Arguments::parse(arguments).unwrap();
    Checker::new(schema.clone()).unwrap().check(&mut arguments).map(|()| arguments.to_string())
}

/// Whether `schema` takes `value` as its argument `a`.
fn takes(schema: &Value, value: &str) -> bool {
    check(schema, &format!(r#"{{"a":{value}}}"#)).is_ok()
}

fn with_argument(a: Value) -> Value {
    json!({ "type": "object", "properties": { "a": a } })
}

fn to(name: impl std::fmt::Display) -> Value {
    json!({ "$ref": format!("#/$defs/{name}") })
}
