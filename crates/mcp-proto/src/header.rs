//! The `Mcp-*` HTTP headers, which mirror parts of a request's body.

use std::borrow::Cow;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

use crate::{Arguments, Json, Tool, schema};

/// The request's revision.
pub const PROTOCOL_VERSION: &str = "mcp-protocol-version";
/// A legacy session's id.
pub const SESSION_ID: &str = "mcp-session-id";
/// A modern request's method.
pub const METHOD: &str = "mcp-method";
/// The tool that a modern request calls, [`encode`]d.
pub const NAME: &str = "mcp-name";
/// Starts the name of a header that mirrors an argument.
pub const PARAM_PREFIX: &str = "mcp-param-";
/// The keyword by which a schema asks for such a header.
pub const ANNOTATION: &str = "x-mcp-header";

const OPEN: &str = "=?base64?";
const CLOSE: &str = "?=";
/// The largest integer that every JSON reader holds exactly.
const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;

/// `value` as a header carries it: unchanged if that is safe, else in Base64.
pub fn encode(value: &str) -> Cow<'_, str> {
    let is_plain = value.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && value.trim_ascii() == value
        && !(value.starts_with(OPEN) && value.ends_with(CLOSE));
    if is_plain { value.into() } else { format!("{OPEN}{}{CLOSE}", STANDARD.encode(value)).into() }
}

/// Undoes [`encode`]; `None` if the header is malformed.
pub fn decode(header: &[u8]) -> Option<Cow<'_, str>> {
    let header = std::str::from_utf8(header).ok().filter(|header| header.is_ascii())?;
    match header.strip_prefix(OPEN).and_then(|rest| rest.strip_suffix(CLOSE)) {
        Some(encoded) => String::from_utf8(STANDARD.decode(encoded).ok()?).ok().map(Cow::Owned),
        None => Some(header.into()),
    }
}

/// The `Mcp-Param-*` headers of a call: lower-case names, and values not yet [`encode`]d.
pub fn params<'a>(tool: &Tool, arguments: &'a Arguments) -> Vec<(String, Cow<'a, str>)> {
    let mut headers = Vec::new();
    for (name, value) in arguments.iter() {
        mirror(&tool.input_schema["properties"][name], value, &mut headers);
    }
    headers
}

fn mirror<'a>(schema: &Value, value: &'a Json, headers: &mut Vec<(String, Cow<'a, str>)>) {
    let text: Cow<'_, str> = match (value, schema[ANNOTATION].is_string()) {
        (Json::Object(members), _) if schema.is_object() => {
            for (name, value) in members {
                mirror(&schema["properties"][name], value, headers);
            }
            return;
        }
        (Json::String(text), true) => text.into(),
        (Json::Bool(value), true) => value.to_string().into(),
        (Json::Number(text), true) => match text.parse::<f64>() {
            // `42.0` and `4.2e1` are the integer 42.
            Ok(number) if number.abs() <= MAX_SAFE_INTEGER => (number + 0.0).to_string().into(),
            _ => Cow::Borrowed(text),
        },
        _ => return,
    };
    let name = schema[ANNOTATION].as_str().unwrap_or_default().to_ascii_lowercase();
    headers.push((format!("{PARAM_PREFIX}{name}"), text));
}

/// Why the `x-mcp-header` annotations of an input schema are invalid, if they are.
pub(crate) fn check_annotations(root: &Value) -> Result<(), String> {
    let mut names = std::collections::HashSet::new();
    check_properties(root, &mut names)?;
    let mut annotations = 0;
    schema::visit(root, &mut |schema| annotations += usize::from(schema.contains_key(ANNOTATION)));
    if annotations == names.len() {
        Ok(())
    } else {
        Err(format!("{ANNOTATION} is on something that is not reached by `properties` alone"))
    }
}

fn check_properties(
    schema: &Value,
    names: &mut std::collections::HashSet<String>,
) -> Result<(), String> {
    for property in schema["properties"].as_object().into_iter().flat_map(|map| map.values()) {
        check_properties(property, names)?;
        let Some(annotation) = property.get(ANNOTATION) else { continue };
        let Some(name) = annotation.as_str().filter(|name| is_token(name)) else {
            return Err(format!("{ANNOTATION} {annotation} is not a valid header name"));
        };
        if !is_primitive(&property["type"]) {
            return Err(format!(
                "{ANNOTATION} {annotation} is not on a string, integer or boolean"
            ));
        }
        if !names.insert(name.to_ascii_lowercase()) {
            return Err(format!("{ANNOTATION} {annotation} is used twice"));
        }
    }
    Ok(())
}

fn is_token(name: &str) -> bool {
    let is_token_byte =
        |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
    !name.is_empty() && name.bytes().all(is_token_byte)
}

fn is_primitive(kind: &Value) -> bool {
    match kind {
        Value::Array(kinds) => kinds.iter().all(|kind| kind == "null" || is_primitive(kind)),
        kind => matches!(kind.as_str(), Some("string" | "integer" | "boolean")),
    }
}
