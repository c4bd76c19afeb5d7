//! Models often send a nested object or list as a string of JSON.

use std::collections::HashSet;

use mcp_proto::{Arguments, Json, MAX_DEPTH, MAX_VALUES};
use serde_json::Value;

use super::{
    IN_PLACE, local_pointer,
    meter::{Meter, steps_to_read},
    referent,
};

/// Looking through one subschema takes several lookups.
const STEPS_PER_SCHEMA: usize = 4;

/// Decodes each string that holds an object or list, where the schema wants that and no string.
/// The arguments stay within the limits of [`Json::parse`], so they can be stored and read back.
pub(super) fn decode_nested(root: &Value, arguments: &mut Arguments, meter: &Meter) {
    let values = 1 + arguments.iter().map(|(_, value)| value.count()).sum::<usize>();
    let mut decoder = Decoder { root, meter, values };
    let schemas = decoder.applicable(vec![root]);
    for (name, value) in arguments.iter_mut() {
        decoder.decode(&decoder.property(&schemas, name), value, 1);
    }
}

struct Decoder<'a> {
    root: &'a Value,
    meter: &'a Meter,
    values: usize,
}

impl<'a> Decoder<'a> {
    fn decode(&mut self, schemas: &[&'a Value], value: &mut Json, depth: usize) {
        self.meter.spend(schemas.len());
        let wants = |kind: &str| {
            let names = |types: &Value| {
                types == kind || types.as_array().is_some_and(|all| all.iter().any(|t| t == kind))
            };
            schemas.iter().filter_map(|schema| schema.get("type")).any(names)
        };
        if let Json::String(text) = value
            && match text.trim_start().bytes().next() {
                Some(b'{') => wants("object"),
                Some(b'[') => wants("array"),
                _ => false,
            }
            && !wants("string")
            && let Ok(decoded) = Json::parse(text)
            && depth + decoded.depth() <= MAX_DEPTH
            && self.values + decoded.count() <= MAX_VALUES
        {
            self.values += decoded.count();
            *value = decoded;
        }
        match value {
            _ if schemas.is_empty() => {}
            Json::Object(members) => {
                for (name, member) in members {
                    self.decode(&self.property(schemas, name), member, depth + 1);
                }
            }
            Json::Array(items) => {
                let of_items = schemas.iter().filter_map(|schema| schema.get("items")).collect();
                let of_items = self.applicable(of_items);
                items.iter_mut().for_each(|item| self.decode(&of_items, item, depth + 1));
            }
            _ => {}
        }
    }

    fn property(&self, schemas: &[&'a Value], name: &str) -> Vec<&'a Value> {
        self.meter.spend(schemas.len());
        let of = |schema: &&'a Value| {
            schema["properties"].get(name).or_else(|| schema.get("additionalProperties"))
        };
        self.applicable(schemas.iter().filter_map(of).collect())
    }

    /// `ahead` and all that they bring to bear on the same value, each once.
    fn applicable(&self, mut ahead: Vec<&'a Value>) -> Vec<&'a Value> {
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        while let Some(schema) = ahead.pop() {
            self.meter.spend(STEPS_PER_SCHEMA + local_pointer(schema).map_or(0, steps_to_read));
            if seen.insert(std::ptr::from_ref(schema)) {
                found.push(schema);
                ahead.extend(referent(self.root, schema));
                ahead.extend(
                    IN_PLACE.iter().filter_map(|keyword| schema.get(keyword)?.as_array()).flatten(),
                );
            }
        }
        found
    }
}
