//! What a schema can cost for one value, counted before the validator sees it.
//!
//! References let a small schema apply exponentially many subschemas to one value, or recurse
//! without consuming any. Such a schema is refused here. How often the rest is applied depends on
//! the arguments, and is left to the `meter`.

use std::collections::HashSet;

use mcp_proto::MAX_DEPTH;
use serde_json::Value;

use crate::{
    SchemaError,
    graph::{Graph, Id, Node, ROOT},
    limits::{
        MAX_CHAIN, MAX_NESTING, MAX_PATTERN_BYTES, MAX_PATTERN_SOURCE_BYTES, MAX_SCHEMA_BRANCHES,
    },
    pattern,
};

/// Applicators that only pass on the faults of their subschemas.
const TRANSPARENT: [&str; 7] = ["$ref", "allOf", "else", "if", "items", "properties", "then"];

/// The cost of a subschema, with all that it applies in place.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cost {
    branches: usize,
    /// The most subschemas that lie one inside another. The validator recurses into each.
    nesting: usize,
    /// Subschemas such as `false`, which the validator decides without a look at the value.
    pub(crate) constants: usize,
    /// The most faults that the value itself can have.
    pub(crate) faults: usize,
    /// The memory of the parts of the schema that those faults copy.
    pub(crate) fault_bytes: usize,
}

impl Cost {
    /// The most that any part of the schema costs, in each respect, and how many levels of
    /// arguments that allows.
    pub(crate) fn of(graph: &Graph) -> Result<(Self, usize), SchemaError> {
        let mut known = vec![None; graph.nodes.len()];
        let root = count(graph, ROOT, 0, &mut known)?;
        let most = (0..graph.nodes.len()).try_fold(root, |most, id| {
            Ok(most.join(count(graph, id, 0, &mut known)?, usize::max))
        })?;
        Ok((most, ((MAX_NESTING - root.nesting) / most.nesting).min(MAX_DEPTH)))
    }

    fn join(self, other: Self, by: fn(usize, usize) -> usize) -> Self {
        Self {
            branches: by(self.branches, other.branches),
            nesting: self.nesting.max(other.nesting),
            constants: by(self.constants, other.constants),
            faults: by(self.faults, other.faults),
            fault_bytes: by(self.fault_bytes, other.fault_bytes),
        }
    }
}

/// A cycle needs no check of its own: it is a chain that is too long.
fn count(
    graph: &Graph,
    id: Id,
    chain: usize,
    known: &mut [Option<Cost>],
) -> Result<Cost, SchemaError> {
    if let Some(cost) = known[id] {
        return Ok(cost);
    }
    if chain > MAX_CHAIN {
        return Err(SchemaError::TooManyBranches);
    }
    let mut cost = own_cost(graph, &graph[id]);
    for part in graph[id].in_place() {
        cost = cost.join(count(graph, part, chain + 1, known)?, usize::saturating_add);
    }
    if cost.branches > MAX_SCHEMA_BRANCHES || cost.nesting > MAX_CHAIN {
        return Err(SchemaError::TooManyBranches);
    }
    cost.nesting += 1;
    known[id] = Some(cost);
    Ok(cost)
}

fn own_cost(graph: &Graph, node: &Node) -> Cost {
    let faults = node.assertions.iter().map(|(keyword, value)| match keyword.as_str() {
        "required" => node.required().len(),
        "dependencies" | "dependentRequired" => {
            let lists = value.as_object().into_iter().flat_map(|lists| lists.values());
            lists.filter_map(Value::as_array).map(Vec::len).sum()
        }
        _ => 1,
    });
    let opaque = node.applicators.keys().filter(|keyword| !TRANSPARENT.contains(keyword));
    let negated = node.under("not").map(|id| memory(&graph.write(id)));
    Cost {
        branches: 1,
        nesting: 0,
        constants: usize::from(node.assertions.is_empty() && node.applicators.is_empty()),
        faults: faults.sum::<usize>() + opaque.count() + usize::from(node.is_false),
        fault_bytes: node.assertions.values().map(memory).chain(negated).sum(),
    }
}

fn memory(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(memory).sum(),
            Value::Object(members) => members.iter().map(|(key, it)| key.len() + memory(it)).sum(),
            _ => 0,
        }
}

/// An equal share of [`MAX_PATTERN_BYTES`]. A pattern that needs more is skipped as a faulty one is.
/// One that is too long even to parse is refused: a class such as `\p{L}` takes a thousand times its
/// text.
pub(crate) fn bytes_per_pattern(graph: &Graph) -> Result<usize, SchemaError> {
    let distinct: HashSet<_> = graph.nodes.iter().flat_map(Node::patterns).collect();
    if distinct.iter().any(|pattern| pattern.len() > MAX_PATTERN_SOURCE_BYTES) {
        return Err(SchemaError::PatternTooLong);
    }
    Ok(MAX_PATTERN_BYTES / distinct.len().max(1))
}

/// The most paths that one `patternProperties` follows through a name. The validator does not say
/// which of them it reads a name for, so every name pays this.
pub(crate) fn paths_per_name(graph: &Graph) -> usize {
    let paths =
        |node: &Node| node.name_patterns().map(pattern::paths).fold(0, usize::saturating_add);
    graph.nodes.iter().map(paths).max().unwrap_or(0)
}
