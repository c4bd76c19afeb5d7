//! Real schemas have faults. A faulty keyword is skipped, and the rest still applies.
//!
//! Skipping must only ever let more through: the server still checks its own arguments, but nobody
//! can make a call that is refused here.

use serde_json::{Map, Value, json};

use crate::graph::{Graph, Id, Node, Subschemas};

/// Skips each assertion, and each pattern of a `patternProperties`, that does not compile. Every
/// subschema is tried by itself, so the work is linear however many faults there are.
pub(crate) fn skip_faulty_keywords(graph: &mut Graph, compiles: impl Fn(&Value) -> bool) {
    for node in &mut graph.nodes {
        if !node.assertions.is_empty() && !compiles(&node.assertions.clone().into()) {
            let mut untried = Vec::from_iter(std::mem::take(&mut node.assertions));
            // In draft 4, `exclusiveMinimum` is sound only beside a `minimum`.
            untried.sort_by_key(|(keyword, _)| keyword.starts_with("exclusive"));
            let mut sound = Value::Object(Map::new());
            for (keyword, value) in untried {
                sound[&keyword] = value.clone();
                if compiles(&sound) {
                    node.assertions.insert(keyword, value);
                } else {
                    node.loosen(&keyword);
                    sound = node.assertions.clone().into();
                }
            }
        }
        if let Some(Subschemas::Named(named)) = node.applicators.get_mut("patternProperties") {
            let before = named.len();
            named.retain(|pattern, _| compiles(&json!({ "pattern": pattern })));
            if named.len() < before {
                node.loosen("patternProperties");
            }
        }
    }
}

/// Skips the keywords that would refuse more because a subschema of theirs now asks less, however
/// many references lie between the two.
pub(crate) fn skip_inverting_keywords(graph: &mut Graph) {
    let loosened = loosened(graph);
    for node in &mut graph.nodes {
        let is_loose = |node: &Node, keyword| node.under(keyword).any(|id| loosened[id]);
        // Which parts of a value count as evaluated may have changed.
        if node.is_loosened || node.in_place().any(|id| loosened[id]) {
            node.skip("unevaluatedItems");
            node.skip("unevaluatedProperties");
        }
        for (cause, keyword) in [("not", "not"), ("if", "if"), ("contains", "maxContains")] {
            if is_loose(node, cause) {
                node.skip(keyword);
            }
        }
        // A value may now fit a second branch as well.
        if is_loose(node, "oneOf")
            && let Some(branches) = node.applicators.remove("oneOf")
        {
            node.applicators.entry("anyOf").or_insert(branches);
        }
    }
}

/// For each node, whether it is loosened or leads to one that is.
fn loosened(graph: &Graph) -> Vec<bool> {
    let mut parents = vec![Vec::new(); graph.nodes.len()];
    for (id, node) in graph.nodes.iter().enumerate() {
        let children = node.applicators.values().flat_map(Subschemas::ids);
        children.for_each(|child| parents[child].push(id));
    }
    let mut loosened = vec![false; graph.nodes.len()];
    let mut ahead: Vec<Id> = (0..graph.nodes.len()).filter(|id| graph[*id].is_loosened).collect();
    while let Some(id) = ahead.pop() {
        loosened[id] = true;
        ahead.append(&mut parents[id]);
    }
    loosened
}
