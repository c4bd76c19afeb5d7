//! Real schemas have faults. A faulty keyword is skipped, and the rest still applies.

use jsonschema::{Draft, ValidationError};
use serde_json::{Value, json};

use super::Validator;

/// Bounds the work, since each repair compiles the schema again.
const MAX_REPAIRS: usize = 64;

/// Keywords that hold a collection of subschemas, one of which can be at fault by itself.
const BY_NAME: [&str; 3] = ["properties", "definitions", "$defs"];

pub(super) fn compile(
    schema: &Value,
    build: impl Fn(&Value) -> Result<Validator, ValidationError<'static>>,
) -> Result<Validator, String> {
    let mut schema = schema.clone();
    if let (Draft::Unknown, Value::Object(keywords)) =
        (Draft::default().detect(&schema), &mut schema)
    {
        keywords.remove("$schema");
    }
    let mut repairs = 0;
    loop {
        let fault = match build(&schema) {
            Ok(validator) => return Ok(validator),
            Err(fault) => fault,
        };
        repairs += 1;
        // One schema can have hundreds of these, so they all go at once.
        if repairs == 1 && skip_patterns(&mut schema, |schema| build(schema).is_ok()) {
            continue;
        }
        if repairs > MAX_REPAIRS || !skip(&mut schema, fault.instance_path().as_str()) {
            return Err(format!("its input schema cannot be used: {fault}"));
        }
    }
}

/// Removes each `pattern` that the linear-time engine rejects. Says whether there was one.
fn skip_patterns(schema: &mut Value, compiles: impl Fn(&Value) -> bool) -> bool {
    let (mut ahead, mut skipped, mut tried) =
        (vec![schema], false, std::collections::HashMap::new());
    while let Some(part) = ahead.pop() {
        match part {
            Value::Array(items) => ahead.extend(items),
            Value::Object(keywords) => {
                let is_faulty = |pattern: &str| {
                    let tried = tried.entry(pattern.to_owned());
                    *tried.or_insert_with(|| !compiles(&json!({ "pattern": pattern })))
                };
                if keywords.get("pattern").and_then(Value::as_str).is_some_and(is_faulty) {
                    skipped = keywords.remove("pattern").is_some();
                }
                ahead.extend(keywords.values_mut());
            }
            _ => {}
        }
    }
    skipped
}

/// Removes the keyword that `pointer` lies in. Says whether there was one.
fn skip(schema: &mut Value, pointer: &str) -> bool {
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
            let removed = keywords.remove(&key).is_some();
            // With a pattern gone, what it matched would count as additional.
            let owner = if holder == "patternProperties" { grandparent } else { parent };
            if let (true, Some(Value::Object(keywords))) =
                ([holder, &key].contains(&"patternProperties"), schema.pointer_mut(owner))
            {
                keywords.remove("additionalProperties");
            }
            removed
        }
        _ => skip(schema, parent),
    }
}

/// The last step of `pointer`, unless that is a name: a property may be called `properties`.
fn final_keyword(pointer: &str) -> Option<&str> {
    let holds_names = |keyword: &str| BY_NAME.contains(&keyword) || keyword == "patternProperties";
    pointer.split('/').fold(None, |before, step| (!before.is_some_and(holds_names)).then_some(step))
}
