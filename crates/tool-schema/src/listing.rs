//! A schema as a model is shown it. Arguments are checked against the original.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use mcp_proto::text::clean;
use serde_json::{Map, Value, json};

use crate::limits::{MAX_CHAIN, MAX_SCHEMA_BRANCHES, MAX_TEXT_CHARS};

const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// A model's API refuses a whole request if one tool has any of these at the top of its schema.
const REFUSED_AT_TOP: [&str; 5] = ["allOf", "anyOf", "enum", "not", "oneOf"];

/// The name under `$defs` for those keywords, where a reference leads into them.
const MOVED: &str = "combined";

/// `schema` with no mention of these top-level properties.
pub fn without(mut schema: Value, names: &[String]) -> Value {
    let (mut ahead, mut seen) = (vec![String::new()], HashSet::new());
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
        for keyword in COMBINATORS {
            let branches = branches(part, keyword).len();
            ahead.extend((0..branches).map(|at| format!("{pointer}/{keyword}/{at}")));
        }
    }
    schema
}

/// `schema` in a form that models' APIs accept, with every text in it capped and stripped of
/// invisible characters.
///
/// `allOf`, `anyOf` and `oneOf` at the top become one list of properties, and the description says
/// which of them go together. That form accepts more than `schema` does.
pub fn for_model(schema: Value) -> Value {
    // In this order, since stripping can turn a harmless key into a refused one.
    let mut schema = cleaned(schema);
    if REFUSED_AT_TOP.iter().any(|keyword| schema.get(keyword).is_some()) {
        flatten(&mut schema);
    }
    schema
}

/// `schema` in its own form, with every text in it capped and stripped of invisible characters.
///
/// Header annotations go too: they concern the hop to the server, whose headers come from the final
/// arguments.
pub fn cleaned(schema: Value) -> Value {
    let text = |text: &str| clean(text, MAX_TEXT_CHARS);
    match schema {
        Value::String(string) => text(&string).into(),
        Value::Array(items) => items.into_iter().map(cleaned).collect(),
        Value::Object(members) => (members.into_iter())
            .map(|(key, value)| (text(&key), cleaned(value)))
            .filter(|(key, value)| !(key == mcp_proto::header::ANNOTATION && value.is_string()))
            // Stripping can turn a harmless key into this one.
            .filter(|(key, _)| !key.starts_with(mcp_proto::RESERVED_PREFIX))
            .collect(),
        other => other,
    }
}

fn flatten(schema: &mut Value) {
    let mut merger = Merger {
        root: schema,
        properties: BTreeMap::new(),
        seen: HashSet::new(),
        visited: HashSet::new(),
        notes: BTreeSet::new(),
        left: 20 * MAX_SCHEMA_BRANCHES,
    };
    let required = json!(merger.merge(schema, 0));
    let properties = merger.properties.into_iter().map(|(name, forms)| match forms[..] {
        [only] => (name, only.clone()),
        _ => (name, json!({ "anyOf": forms })),
    });
    let properties = properties.collect();
    let notes = merger.notes.iter().map(String::as_str);
    let description = schema["description"].as_str().into_iter().chain(notes).collect::<Vec<_>>();
    let description = clean(&description.join(" "), MAX_TEXT_CHARS);

    let Value::Object(keywords) = schema else { return };
    let removed = REFUSED_AT_TOP.iter().filter_map(|keyword| keywords.remove_entry(*keyword));
    let mut removed = Value::Object(removed.collect());
    keywords.insert("type".into(), "object".into());
    keywords.insert("properties".into(), properties);
    if required != json!([]) {
        keywords.insert("required".into(), required);
    }
    if !description.is_empty() {
        keywords.insert("description".into(), description.into());
    }
    let mut name = MOVED.to_owned();
    while schema["$defs"].get(&name).is_some() {
        name.push('_');
    }
    if redirect(schema, &name) {
        redirect(&mut removed, &name);
        if !schema["$defs"].is_object() {
            schema["$defs"] = Map::new().into();
        }
        schema["$defs"][name] = removed;
    }
}

/// Points the references into the removed keywords at `$defs/{name}`. Says whether there was one.
fn redirect(part: &mut Value, name: &str) -> bool {
    let pointer = local_pointer(part).filter(|pointer| {
        pointer.split('/').nth(1).is_some_and(|first| REFUSED_AT_TOP.contains(&first))
    });
    let moved = pointer.map(|pointer| format!("#/$defs/{name}{pointer}"));
    let mut found = moved.map(|moved| part["$ref"] = moved.into()).is_some();
    match part {
        Value::Array(items) => items.iter_mut().for_each(|it| found |= redirect(it, name)),
        Value::Object(members) => members.values_mut().for_each(|it| found |= redirect(it, name)),
        _ => {}
    }
    found
}

struct Merger<'a> {
    root: &'a Value,
    /// The different schemas that each property has.
    properties: BTreeMap<&'a str, Vec<&'a Value>>,
    seen: HashSet<(&'a str, &'a Value)>,
    visited: HashSet<*const Value>,
    /// Sentences for what the flat form cannot say.
    notes: BTreeSet<String>,
    /// The work left, in subschemas and in 16 bytes of text. References can multiply both.
    left: usize,
}

impl<'a> Merger<'a> {
    /// Gathers the properties of `part`, and gives the names that it requires in every case.
    fn merge(&mut self, part: &'a Value, chain: usize) -> BTreeSet<&'a str> {
        if chain > MAX_CHAIN {
            self.left = 0;
        }
        if self.left == 0 {
            return BTreeSet::new();
        }
        let names = branches(part, "required").iter().filter_map(Value::as_str);
        let mut required: BTreeSet<_> = names.collect();
        let pointer = local_pointer(part);
        let texts = required.iter().chain(&pointer).map(|text| 1 + text.len() / 16);
        self.left = self.left.saturating_sub(1 + texts.sum::<usize>());
        if self.visited.insert(part) {
            for (name, form) in part["properties"].as_object().into_iter().flatten() {
                // A branch lists a property as `false` to say that it belongs to another.
                if *form != false && self.seen.insert((name, form)) {
                    self.properties.entry(name).or_default().push(form);
                }
            }
        }

        let referent = pointer.and_then(|pointer| self.root.pointer(pointer));
        for conjunct in referent.into_iter().chain(branches(part, "allOf")) {
            required.extend(self.merge(conjunct, chain + 1));
        }
        for (keyword, how_many) in [("anyOf", "at least one"), ("oneOf", "exactly one")] {
            let cases = branches(part, keyword).iter().map(|case| self.merge(case, chain + 1));
            let cases: Vec<_> = cases.collect();
            let Some((first, others)) = cases.split_first() else { continue };
            let common = first.iter().filter(|name| others.iter().all(|it| it.contains(*name)));
            required.extend(common);
            // A case that needs nothing more leaves no choice to explain.
            if cases.iter().all(|case| !case.is_subset(&required)) {
                let rest = |case: &BTreeSet<&str>| {
                    Vec::from_iter(case.difference(&required).copied()).join(" and ")
                };
                let cases = cases.iter().map(rest).collect::<Vec<_>>().join("; ");
                self.left = self.left.saturating_sub(cases.len() / 16);
                self.notes.insert(format!("Give {how_many} of these: {cases}."));
            }
        }
        required
    }
}

fn branches<'a>(schema: &'a Value, keyword: &str) -> &'a [Value] {
    schema[keyword].as_array().map_or(&[], Vec::as_slice)
}

fn local_pointer(schema: &Value) -> Option<&str> {
    schema.get("$ref")?.as_str()?.strip_prefix('#')
}
