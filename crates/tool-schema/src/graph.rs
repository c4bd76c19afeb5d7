//! A schema as a graph of its subschemas, with every reference resolved.
//!
//! The validator never sees the server's schema, only one written from this graph. It has no `$id`,
//! anchor or dynamic reference, so the validator follows exactly the edges that `cost` has counted.

use std::{collections::BTreeMap, ops::Index};

use jsonschema::Draft;
use serde_json::{Map, Value, json};

/// A node's position in [`Graph::nodes`].
pub(crate) type Id = usize;

pub(crate) const ROOT: Id = 0;

/// Applicators whose subschemas apply to the same value as the schema that holds them.
const IN_PLACE: [&str; 10] = [
    "$ref",
    "allOf",
    "anyOf",
    "dependencies",
    "dependentSchemas",
    "else",
    "if",
    "not",
    "oneOf",
    "then",
];

pub(crate) struct Graph {
    pub(crate) draft: Draft,
    pub(crate) nodes: Vec<Node>,
}

/// One subschema. The default accepts anything.
#[derive(Default)]
pub(crate) struct Node {
    /// The keywords that test a value by themselves, such as `type`.
    pub(crate) assertions: Map<String, Value>,
    /// The keywords that apply other subschemas, such as `properties`.
    pub(crate) applicators: BTreeMap<&'static str, Subschemas>,
    /// It is the schema `false`.
    pub(crate) is_false: bool,
    /// A reference leads to it.
    pub(crate) is_shared: bool,
    /// It accepts more than its author meant, because a faulty part of it was skipped.
    pub(crate) is_loosened: bool,
}

pub(crate) enum Subschemas {
    One(Id),
    List(Vec<Id>),
    Named(BTreeMap<String, Id>),
}

impl Subschemas {
    pub(crate) fn ids(&self) -> impl Iterator<Item = Id> {
        let (listed, named) = match self {
            Self::One(id) => (std::slice::from_ref(id), None),
            Self::List(ids) => (ids.as_slice(), None),
            Self::Named(named) => ([].as_slice(), Some(named.values())),
        };
        listed.iter().chain(named.into_iter().flatten()).copied()
    }
}

impl Node {
    pub(crate) fn under(&self, keyword: &str) -> impl Iterator<Item = Id> + use<'_> {
        self.applicators.get(keyword).into_iter().flat_map(Subschemas::ids)
    }

    pub(crate) fn in_place(&self) -> impl Iterator<Item = Id> {
        let applicators = self.applicators.iter().filter(|(keyword, _)| IN_PLACE.contains(keyword));
        applicators.flat_map(|(_, subschemas)| subschemas.ids())
    }

    pub(crate) fn named(&self, keyword: &str) -> Option<&BTreeMap<String, Id>> {
        match self.applicators.get(keyword)? {
            Subschemas::Named(named) => Some(named),
            _ => None,
        }
    }

    pub(crate) fn property(&self, name: &str) -> Option<Id> {
        self.named("properties")?.get(name).copied()
    }

    pub(crate) fn required(&self) -> &[Value] {
        self.assertions.get("required").and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    /// The patterns of its `patternProperties`.
    pub(crate) fn name_patterns(&self) -> impl Iterator<Item = &str> {
        self.named("patternProperties").into_iter().flatten().map(|(pattern, _)| pattern.as_str())
    }

    pub(crate) fn patterns(&self) -> impl Iterator<Item = &str> {
        self.name_patterns().chain(self.assertions.get("pattern").and_then(Value::as_str))
    }

    /// Skips a faulty keyword.
    pub(crate) fn skip(&mut self, keyword: &str) {
        self.assertions.remove(keyword);
        self.applicators.remove(keyword);
        self.loosen(keyword);
    }

    /// Notes that `keyword` has lost some or all of what it asked.
    pub(crate) fn loosen(&mut self, keyword: &str) {
        self.is_loosened = true;
        // What it covered would otherwise fall to the keyword for all the rest, which may refuse it.
        match keyword {
            "properties" | "patternProperties" => self.skip("additionalProperties"),
            "prefixItems" => self.skip("items"),
            _ => {}
        }
    }
}

impl Index<Id> for Graph {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id]
    }
}

impl Graph {
    /// The schema for the validator, with the shared nodes under `definitions` by their ids.
    pub(crate) fn to_schema(&self) -> Value {
        let shared = (ROOT + 1..self.nodes.len()).filter(|id| self[*id].is_shared);
        let definitions: Map<_, _> = shared.map(|id| (id.to_string(), self.write(id))).collect();
        let mut root = self.write(ROOT);
        if !definitions.is_empty() {
            root["definitions"] = definitions.into();
        }
        root
    }

    pub(crate) fn write(&self, id: Id) -> Value {
        let node = &self[id];
        if node.is_false {
            // Draft 4 has no boolean schemas.
            return if self.draft == Draft::Draft4 { json!({ "not": {} }) } else { false.into() };
        }
        let mut schema = Value::Object(node.assertions.clone());
        for (&keyword, subschemas) in &node.applicators {
            match subschemas {
                Subschemas::One(id) if keyword == "$ref" => schema[keyword] = pointer(*id),
                // Every draft allows it here, and words its fault better.
                Subschemas::One(id) if keyword.starts_with("additional") && self[*id].is_false => {
                    schema[keyword] = false.into();
                }
                Subschemas::One(id) => schema[keyword] = self.write_or_refer(*id),
                Subschemas::List(ids) => {
                    schema[keyword] = ids.iter().map(|id| self.write_or_refer(*id)).collect();
                }
                // One by one, since `dependencies` is an assertion for some of its names.
                Subschemas::Named(named) => {
                    for (name, id) in named {
                        schema[keyword][name] = self.write_or_refer(*id);
                    }
                }
            }
        }
        schema
    }

    fn write_or_refer(&self, id: Id) -> Value {
        if self[id].is_shared { json!({ "$ref": pointer(id) }) } else { self.write(id) }
    }
}

fn pointer(id: Id) -> Value {
    if id == ROOT { "#".into() } else { format!("#/definitions/{id}").into() }
}
