//! Models often send a nested object or list as a string of JSON.

use mcp_proto::{Arguments, Json, MAX_DEPTH};
use serde_json::Value;

use super::{IN_PLACE, referent};

/// Decodes each string that holds an object or list, where the schema wants that and no string.
pub(super) fn decode_nested(root: &Value, arguments: &mut Arguments) {
    let schemas = applicable(root, vec![root]);
    for (name, value) in arguments.iter_mut() {
        decode(root, property(&schemas, name), value, 1);
    }
}

fn decode(root: &Value, schemas: Vec<&Value>, value: &mut Json, depth: usize) {
    let schemas = applicable(root, schemas);
    let wants = |kind: &str| {
        let names = |types: &Value| {
            types == kind || types.as_array().is_some_and(|all| all.iter().any(|t| t == kind))
        };
        schemas.iter().filter_map(|schema| schema.get("type")).any(names)
    };
    if let Json::String(text) = value
        && !wants("string")
    {
        let fits = |decoded: &Json| depth + decoded.depth() <= MAX_DEPTH;
        match Json::parse(text).ok().filter(fits) {
            Some(object @ Json::Object(_)) if wants("object") => *value = object,
            Some(list @ Json::Array(_)) if wants("array") => *value = list,
            _ => {}
        }
    }
    match value {
        _ if schemas.is_empty() => {}
        Json::Object(members) => {
            for (name, member) in members {
                decode(root, property(&schemas, name), member, depth + 1);
            }
        }
        Json::Array(items) => {
            let of_items: Vec<_> =
                schemas.iter().filter_map(|schema| schema.get("items")).collect();
            items.iter_mut().for_each(|item| decode(root, of_items.clone(), item, depth + 1));
        }
        _ => {}
    }
}

fn property<'a>(schemas: &[&'a Value], name: &str) -> Vec<&'a Value> {
    let of = |schema: &&'a Value| {
        schema["properties"].get(name).or_else(|| schema.get("additionalProperties"))
    };
    schemas.iter().filter_map(of).collect()
}

/// `ahead` and all that they bring to bear on the same value, each once.
fn applicable<'a>(root: &'a Value, mut ahead: Vec<&'a Value>) -> Vec<&'a Value> {
    let (mut found, mut seen) = (Vec::new(), std::collections::HashSet::new());
    while let Some(schema) = ahead.pop() {
        if seen.insert(std::ptr::from_ref(schema)) {
            found.push(schema);
            ahead.extend(referent(root, schema));
            ahead.extend(
                IN_PLACE.iter().filter_map(|keyword| schema.get(keyword)?.as_array()).flatten(),
            );
        }
    }
    found
}
