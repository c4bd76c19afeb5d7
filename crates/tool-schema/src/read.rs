//! Reading a schema into a [`Graph`]. Only what the root can reach is read, and annotations are not.

use std::{collections::HashMap, ptr};

use jsonschema::Draft;
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use crate::graph::{Graph, Id, Node, Subschemas};

const ASSERTIONS: [&str; 20] = [
    "const",
    "dependentRequired",
    "enum",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "maxContains",
    "maxItems",
    "maxLength",
    "maxProperties",
    "maximum",
    "minContains",
    "minItems",
    "minLength",
    "minProperties",
    "minimum",
    "multipleOf",
    "pattern",
    "required",
    "type",
    "uniqueItems",
];

/// The applicators, by what they hold. Before 2020-12, `items` can also hold a list.
const HOLD_ONE: [&str; 11] = [
    "additionalItems",
    "additionalProperties",
    "contains",
    "else",
    "if",
    "items",
    "not",
    "propertyNames",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
];
const HOLD_LIST: [&str; 4] = ["allOf", "anyOf", "oneOf", "prefixItems"];
const HOLD_NAMED: [&str; 4] =
    ["dependencies", "dependentSchemas", "patternProperties", "properties"];

pub(crate) fn read(root: &Value) -> Graph {
    let draft = match Draft::default().detect(root) {
        Draft::Unknown => Draft::default(),
        known => known,
    };
    let mut reader = Reader {
        graph: Graph { draft, nodes: Vec::new() },
        names: Names::of(root, if draft == Draft::Draft4 { "id" } else { "$id" }),
        ids: HashMap::new(),
        unread: Vec::new(),
    };
    reader.id_of(Place { schema: root, resource: root });
    while let Some((id, place)) = reader.unread.pop() {
        let node = reader.node(place);
        reader.graph.nodes[id] = Node { is_shared: reader.graph[id].is_shared, ..node };
    }
    reader.graph
}

/// A subschema, and the nearest one around it with an `$id`, from which its references count.
#[derive(Clone, Copy)]
struct Place<'a> {
    schema: &'a Value,
    resource: &'a Value,
}

struct Reader<'a> {
    graph: Graph,
    names: Names<'a>,
    ids: HashMap<*const Value, Id>,
    unread: Vec<(Id, Place<'a>)>,
}

impl<'a> Reader<'a> {
    fn id_of(&mut self, place: Place<'a>) -> Id {
        *self.ids.entry(place.schema).or_insert_with(|| {
            let id = self.graph.nodes.len();
            self.graph.nodes.push(Node::default());
            self.unread.push((id, self.names.enter(place)));
            id
        })
    }

    fn add(&mut self, node: Node) -> Id {
        self.graph.nodes.push(node);
        self.graph.nodes.len() - 1
    }

    fn node(&mut self, place: Place<'a>) -> Node {
        let mut node = Node::default();
        let Value::Object(keywords) = place.schema else {
            let flag = place.schema.as_bool();
            return Node { is_false: flag == Some(false), is_loosened: flag.is_none(), ..node };
        };
        let mut faulty = Vec::new();
        match keywords.get("$ref").map(|reference| self.follow(reference, place, false)) {
            Some(Some(id)) => drop(node.applicators.insert("$ref", Subschemas::One(id))),
            Some(None) => faulty.push("$ref"),
            None => {}
        }
        // Up to draft 7, all else beside a reference is ignored.
        if node.applicators.is_empty() || self.graph.draft > Draft::Draft7 {
            let assertions = keywords.iter().filter(|(key, _)| ASSERTIONS.contains(&key.as_str()));
            node.assertions = assertions.map(|(key, value)| (key.clone(), value.clone())).collect();
            for keyword in HOLD_ONE.into_iter().chain(HOLD_LIST).chain(HOLD_NAMED) {
                let Some(schema) = keywords.get(keyword) else { continue };
                match self.subschemas(keyword, Place { schema, ..place }, &mut node) {
                    Some(subschemas) => drop(node.applicators.insert(keyword, subschemas)),
                    None => faulty.push(keyword),
                }
            }
            if let Some(reference) = keywords.get("$dynamicRef").or(keywords.get("$recursiveRef")) {
                match self.follow(reference, place, true) {
                    Some(id) => {
                        let all = node.under("allOf").chain([id]).collect();
                        node.applicators.insert("allOf", Subschemas::List(all));
                    }
                    None => faulty.push("$dynamicRef"),
                }
            }
        }
        faulty.into_iter().for_each(|keyword| node.skip(keyword));
        if place.schema["nullable"] == true { self.or_null(node) } else { node }
    }

    /// What `keyword` holds, unless that has the wrong shape.
    fn subschemas(&mut self, keyword: &str, at: Place<'a>, node: &mut Node) -> Option<Subschemas> {
        let may_list = HOLD_LIST.contains(&keyword)
            || (keyword == "items" && self.graph.draft < Draft::Draft202012);
        let mut id_of = |schema| self.id_of(Place { schema, ..at });
        Some(match at.schema {
            Value::Array(schemas) if may_list && !schemas.is_empty() => {
                Subschemas::List(schemas.iter().map(id_of).collect())
            }
            Value::Object(named) if HOLD_NAMED.contains(&keyword) => {
                // `dependencies` mixes subschemas with lists of required names.
                let (lists, schemas): (Vec<_>, Vec<_>) =
                    named.iter().partition(|(_, it)| keyword == "dependencies" && it.is_array());
                if !lists.is_empty() {
                    let lists = lists.into_iter().map(|(name, list)| (name.clone(), list.clone()));
                    node.assertions.insert(keyword.into(), Map::from_iter(lists).into());
                }
                let schemas = schemas.into_iter().map(|(name, it)| (name.clone(), id_of(it)));
                Subschemas::Named(schemas.collect())
            }
            Value::Object(_) | Value::Bool(_) if HOLD_ONE.contains(&keyword) => {
                Subschemas::One(id_of(at.schema))
            }
            _ => return None,
        })
    }

    fn follow(&mut self, reference: &Value, from: Place<'a>, is_dynamic: bool) -> Option<Id> {
        let id = self.id_of(self.names.resolve(reference.as_str()?, from.resource, is_dynamic)?);
        self.graph.nodes[id].is_shared = true;
        Some(id)
    }

    /// OpenAPI's `"nullable": true`, in JSON Schema's terms.
    fn or_null(&mut self, mut node: Node) -> Node {
        if node.in_place().next().is_some() || node.assertions.contains_key("const") {
            let assertions = Map::from_iter([("type".into(), "null".into())]);
            let branches = vec![self.add(node), self.add(Node { assertions, ..Node::default() })];
            let applicators = [("anyOf", Subschemas::List(branches))].into();
            return Node { applicators, ..Node::default() };
        }
        // Where no `anyOf` is needed, a fault can still say what exactly is wrong.
        for (keyword, null) in [("type", Value::from("null")), ("enum", Value::Null)] {
            match node.assertions.get_mut(keyword) {
                Some(Value::Array(choices)) if !choices.contains(&null) => choices.push(null),
                Some(one @ Value::String(_)) if keyword == "type" && *one != null => {
                    *one = vec![one.take(), null].into();
                }
                _ => {}
            }
        }
        node
    }
}

/// The subschemas that a reference can name. An `$id` is matched as it is written, and nothing
/// outside the schema is ever fetched.
struct Names<'a> {
    root: &'a Value,
    id_keyword: &'static str,
    resources: HashMap<&'a str, &'a Value>,
    anchors: HashMap<(*const Value, &'a str), &'a Value>,
}

impl<'a> Names<'a> {
    fn of(root: &'a Value, id_keyword: &'static str) -> Self {
        let mut names =
            Self { root, id_keyword, resources: HashMap::new(), anchors: HashMap::new() };
        let mut ahead = vec![Place { schema: root, resource: root }];
        while let Some(place) = ahead.pop() {
            let Place { schema, resource } = names.enter(place);
            if let Some(id) = names.id(schema) {
                names.resources.entry(id).or_insert(schema);
            }
            let text = |keyword| schema.get(keyword).and_then(Value::as_str);
            // Up to draft 7, an anchor is an `$id` that is only a fragment.
            let old_anchor = text(id_keyword).and_then(|id| id.strip_prefix('#'));
            for name in [text("$anchor"), text("$dynamicAnchor"), old_anchor].into_iter().flatten()
            {
                names.anchors.entry((ptr::from_ref(resource), name)).or_insert(schema);
            }
            let members = schema.as_object().into_iter().flat_map(Map::values);
            let inner = members.chain(schema.as_array().into_iter().flatten());
            ahead.extend(inner.map(|schema| Place { schema, resource }));
        }
        names
    }

    fn id(&self, schema: &'a Value) -> Option<&'a str> {
        let id = schema.get(self.id_keyword)?.as_str()?;
        id.split('#').next().filter(|document| !document.is_empty())
    }

    fn enter(&self, place: Place<'a>) -> Place<'a> {
        if self.id(place.schema).is_some() {
            Place { resource: place.schema, ..place }
        } else {
            place
        }
    }

    fn resolve(&self, reference: &str, from: &'a Value, is_dynamic: bool) -> Option<Place<'a>> {
        let (document, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let fragment = percent_decode_str(fragment).decode_utf8_lossy();
        let within = |resource: &'a Value| {
            let anchored = || self.anchors.get(&(ptr::from_ref(resource), &*fragment)).copied();
            Some(Place { schema: resource.pointer(&fragment).or_else(anchored)?, resource })
        };
        let found = match document {
            // Generators put an `$id` on a subschema, and still point from the root.
            "" => within(from).or_else(|| within(self.root)),
            id => within(self.resources.get(id)?),
        }?;
        let is_anchor = |found: &Place<'_>| {
            found.schema["$dynamicAnchor"] == *fragment || found.schema["$recursiveAnchor"] == true
        };
        if !is_dynamic || !is_anchor(&found) {
            return Some(found);
        }
        // The outermost anchor of that name wins. Unless that is the root's or the only one, it
        // depends on the way here, and the reference is skipped.
        within(self.root).filter(is_anchor).or((self.resources.len() <= 1).then_some(found))
    }
}
