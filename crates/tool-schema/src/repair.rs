//! Real schemas have faults. A faulty keyword is skipped, and the rest still applies.

use std::collections::HashMap;

use jsonschema::{Draft, ValidationError};
use serde_json::{Value, json};

use super::{SchemaError, Validator, check::word};

/// Bounds the work, since each repair compiles the schema again.
const MAX_REPAIRS: usize = 64;

/// Keywords that hold a collection of subschemas, one of which can be at fault by itself.
const BY_NAME: [&str; 3] = ["properties", "definitions", "$defs"];

/// Keywords that can refuse more when a subschema of theirs asks less.
const INVERTING: [&str; 3] = ["not", "if", "oneOf"];

pub(super) fn compile(
    schema: &Value,
    build: impl Fn(&Value) -> Result<Validator, ValidationError<'static>>,
) -> Result<Validator, SchemaError> {
    let mut schema = schema.clone();
    if let (Draft::Unknown, Value::Object(keywords)) =
        (Draft::default().detect(&schema), &mut schema)
    {
        keywords.remove("$schema");
    }
    let (mut repairs, mut tried) = (0, HashMap::new());
    let mut is_faulty = |pattern: &str| {
        let tried = tried.entry(pattern.to_owned());
        *tried.or_insert_with(|| build(&json!({ "pattern": pattern })).is_err())
    };
    loop {
        let fault = match build(&schema) {
            Ok(validator) => return Ok(validator),
            Err(fault) => fault,
        };
        repairs += 1;
        // One schema can have hundreds of faulty patterns, so they all go at once.
        let is_repaired = repairs <= MAX_REPAIRS
            && (skip_patterns(&mut schema, &mut is_faulty)
                || skip(&mut schema, fault.instance_path().as_str()));
        if !is_repaired {
            return Err(SchemaError::Invalid(word(&fault, "schema")));
        }
    }
}

/// Removes each `pattern` that the linear-time engine rejects, but for those that only [`skip`] can
/// remove safely. Says whether there was one.
fn skip_patterns(schema: &mut Value, mut is_faulty: impl FnMut(&str) -> bool) -> bool {
    let (mut ahead, mut skipped) = (vec![schema], false);
    while let Some(part) = ahead.pop() {
        match part {
            Value::Array(items) => ahead.extend(items),
            Value::Object(keywords) => {
                if keywords.get("pattern").and_then(Value::as_str).is_some_and(&mut is_faulty) {
                    skipped = keywords.remove("pattern").is_some();
                }
                let plain =
                    keywords.iter_mut().filter(|(key, _)| !INVERTING.contains(&key.as_str()));
                ahead.extend(plain.map(|(_, value)| value));
            }
            _ => {}
        }
    }
    skipped
}

/// Removes the keyword that `pointer` lies in. Says whether there was one.
fn skip(schema: &mut Value, pointer: &str) -> bool {
    let mut enclosing = pointer.match_indices('/').map(|(at, _)| &pointer[..at]);
    let inverts = |start: &&str| final_keyword(start).is_some_and(|last| INVERTING.contains(&last));
    let pointer = enclosing.find(inverts).unwrap_or(pointer);
    let Some((parent, last)) = pointer.rsplit_once('/') else { return false };
    let key = last.replace("~1", "/").replace("~0", "~");
    let (grandparent, _) = parent.rsplit_once('/').unwrap_or_default();
    let holder = final_keyword(parent).unwrap_or_default();
    // Not `true`, which is no schema in draft 4.
    let anything = json!({});
    match schema.pointer_mut(parent) {
        Some(Value::Object(named))
            if BY_NAME.contains(&holder) && named.get(&key) != Some(&anything) =>
        {
            named.insert(key, anything).is_some()
        }
        Some(Value::Object(keywords)) => {
            let Some(removed) = keywords.remove(&key) else { return false };
            if final_keyword(pointer) == Some("oneOf") {
                keywords.entry("anyOf").or_insert(removed);
            }
            // With a pattern gone, what it matched would count as additional.
            let owner = if holder == "patternProperties" { grandparent } else { parent };
            if let (true, Some(Value::Object(keywords))) =
                ([holder, &key].contains(&"patternProperties"), schema.pointer_mut(owner))
            {
                keywords.remove("additionalProperties");
                keywords.remove("unevaluatedProperties");
            }
            true
        }
        _ => skip(schema, parent),
    }
}

/// The last step of `pointer`, unless that is a name: a property may be called `properties`.
fn final_keyword(pointer: &str) -> Option<&str> {
    let others = ["patternProperties", "dependentSchemas", "dependencies"];
    let holds_names = |keyword: &str| BY_NAME.contains(&keyword) || others.contains(&keyword);
    pointer.split('/').fold(None, |before, step| (!before.is_some_and(holds_names)).then_some(step))
}
