//! Repair of the mistakes that real servers make in JSON Schemas.
//!
//! A repair only ever drops a constraint that no validator could read. The server still checks
//! its own arguments.

use std::{
    collections::{HashMap, HashSet},
    ptr,
};

use serde_json::{Map, Value};

type Schema = Map<String, Value>;

/// Keywords whose value is a schema, or a list of schemas.
const NESTING: [&str; 16] = [
    "additionalItems",
    "additionalProperties",
    "allOf",
    "anyOf",
    "contains",
    "contentSchema",
    "else",
    "if",
    "items",
    "not",
    "oneOf",
    "prefixItems",
    "propertyNames",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
];

/// Keywords whose value maps names to schemas.
const NAMING: [&str; 5] =
    ["$defs", "definitions", "dependentSchemas", "patternProperties", "properties"];

const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];

/// Calls `each` on `schema` and on every schema inside it.
pub(crate) fn visit(schema: &Value, each: &mut impl FnMut(&Schema)) {
    match schema {
        Value::Array(schemas) => schemas.iter().for_each(|schema| visit(schema, each)),
        Value::Object(schema) => {
            each(schema);
            for (keyword, value) in schema {
                if NESTING.contains(&keyword.as_str()) {
                    visit(value, each);
                } else if let (true, Value::Object(map)) = (NAMING.contains(&&**keyword), value) {
                    map.values().for_each(|schema| visit(schema, each));
                }
            }
        }
        _ => {}
    }
}

/// Makes `root` a schema that a validator accepts without fetching anything.
pub(crate) fn repair(root: &mut Value) {
    let mut repair =
        Repair { broken: broken_references(root), loosened: HashSet::new(), losses: 0 };
    repair.loosened = repair.loosened_references(root);
    repair.schema(root);
}

struct Repair {
    broken: HashSet<String>,
    /// The references that lead, by however many others, to a part that loses a constraint.
    loosened: HashSet<String>,
    /// How many constraints have been dropped so far.
    losses: usize,
}

impl Repair {
    fn loosened_references(&mut self, root: &Value) -> HashSet<String> {
        // An anchor or an `$id` is not looked up: the whole schema stands for what it names.
        let target = |reference: &str| local_target(root, reference).unwrap_or(root);
        let all = references(root);
        let targets: HashMap<_, _> =
            all.iter().map(|it| target(it)).map(|part| (ptr::from_ref(part), part)).collect();
        let (mut referrers, mut ahead) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (address, part) in targets {
            let before = self.losses;
            self.schema(&mut part.clone());
            ahead.extend((self.losses > before).then_some(address));
            for reference in references(part) {
                referrers.entry(ptr::from_ref(target(&reference))).or_default().push(address);
            }
        }
        let mut loosened = HashSet::new();
        while let Some(address) = ahead.pop() {
            loosened.insert(address);
            ahead.extend(referrers.remove(&address).unwrap_or_default());
        }
        all.into_iter().filter(|it| loosened.contains(&ptr::from_ref(target(it)))).collect()
    }

    fn schema(&mut self, schema: &mut Value) {
        let Value::Object(keywords) = schema else {
            if !schema.is_boolean() {
                *schema = Value::Object(Schema::new());
                self.losses += 1;
            }
            return;
        };
        let mut alternatives = None;
        keywords.retain(|keyword, value| {
            let before = self.losses;
            if !self.keyword(keyword, value) {
                self.losses += usize::from(!matches!(keyword.as_str(), "description" | "title"));
                return false;
            }
            // Under these keywords a looser schema would make the whole stricter.
            match keyword.as_str() {
                _ if self.losses == before => return true,
                "oneOf" => alternatives = Some(value.take()),
                "not" | "if" => {}
                _ => return true,
            }
            false
        });
        if let Some(alternatives) = alternatives {
            keywords.entry("anyOf").or_insert(alternatives);
        }
    }

    /// Repairs `value`, and says whether the keyword can stay.
    fn keyword(&mut self, keyword: &str, value: &mut Value) -> bool {
        match (keyword, value) {
            ("const" | "default", _) => true,
            (_, Value::Null) => false,
            ("$ref", target) => target.as_str().is_some_and(|target| {
                self.losses += usize::from(self.loosened.contains(target));
                !self.broken.contains(target)
            }),
            ("type", kind) => repair_type(kind),
            ("description" | "title" | "pattern" | "format", text) => text.is_string(),
            ("enum" | "examples", values) => values.is_array(),
            ("required", Value::Array(names)) => {
                let mut seen = HashSet::new();
                names.retain(|name| name.as_str().is_some_and(|name| seen.insert(name.to_owned())));
                true
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(schemas)) => {
                schemas.iter_mut().for_each(|schema| self.schema(schema));
                !schemas.is_empty()
            }
            ("required" | "allOf" | "anyOf" | "oneOf" | "prefixItems", _) => false,
            (_, Value::Object(named)) if NAMING.contains(&keyword) => {
                named.values_mut().for_each(|schema| self.schema(schema));
                true
            }
            (_, nested) if NESTING.contains(&keyword) => {
                let is_schema = nested.is_object() || nested.is_boolean();
                self.schema(nested);
                is_schema
            }
            _ => !NAMING.contains(&keyword),
        }
    }
}

/// Whether `kind` names known types, once its capitals are gone.
fn repair_type(kind: &mut Value) -> bool {
    match kind {
        Value::String(name) => {
            name.make_ascii_lowercase();
            TYPES.contains(&name.as_str())
        }
        Value::Array(kinds) => {
            !kinds.is_empty() && kinds.iter_mut().all(|kind| kind.is_string() && repair_type(kind))
        }
        _ => false,
    }
}

fn references(schema: &Value) -> HashSet<String> {
    let mut targets = HashSet::new();
    visit(schema, &mut |schema| {
        targets.extend(schema.get("$ref").and_then(Value::as_str).map(str::to_owned));
    });
    targets
}

fn local_target<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let (document, pointer) = reference.split_once('#').unwrap_or((reference, ""));
    let pointer = percent_encoding::percent_decode_str(pointer).decode_utf8_lossy();
    root.pointer(&pointer).filter(|_| document.is_empty())
}

/// The `$ref` targets that lead outside `root`, or nowhere.
fn broken_references(root: &Value) -> HashSet<String> {
    let mut names = HashSet::new();
    visit(root, &mut |schema| {
        let text = |keyword| schema.get(keyword).and_then(Value::as_str);
        names.extend(text("$id").map(str::to_owned));
        names.extend(text("$anchor").or(text("$dynamicAnchor")).map(|name| format!("#{name}")));
    });
    let mut targets = references(root);
    targets.retain(|target| {
        let document = target.split('#').next().unwrap_or_default();
        !(local_target(root, target).is_some()
            || names.contains(target)
            || names.contains(document))
    });
    targets
}
