//! References let a small schema ask for an exponential amount of checking.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{IN_PLACE, SchemaError, pattern, referent};
use crate::limits::{MAX_PATTERN_BYTES, MAX_PATTERN_SOURCE_BYTES, MAX_SCHEMA_BRANCHES};

const SINGLE: [&str; 4] = ["not", "if", "then", "else"];
const MAX_CHAIN: usize = 128;

/// Refuses a schema in which any part applies too many subschemas to one value, or has a pattern
/// too long to parse: a class such as `\p{L}` takes a thousand times its text.
pub(super) fn check(root: &Value) -> Result<(), SchemaError> {
    let mut counter = Counter { root, counted: HashMap::new() };
    for part in parts(root) {
        if counter.branches(part, 0) > MAX_SCHEMA_BRANCHES {
            return Err(SchemaError::TooManyBranches);
        }
        if patterns(part).any(|pattern| pattern.len() > MAX_PATTERN_SOURCE_BYTES) {
            return Err(SchemaError::PatternTooLong);
        }
    }
    Ok(())
}

/// An equal share of [`MAX_PATTERN_BYTES`]. A pattern that needs more is skipped as a faulty one is.
pub(super) fn bytes_per_pattern(root: &Value) -> usize {
    let distinct: HashSet<_> = parts(root).flat_map(patterns).collect();
    MAX_PATTERN_BYTES / distinct.len().max(1)
}

/// The most paths that one `patternProperties` follows through a name. The validator does not say
/// which of them it reads a name for, so every name pays this.
pub(super) fn paths_per_name(root: &Value) -> usize {
    let paths = |part| name_patterns(part).map(pattern::paths).fold(0, usize::saturating_add);
    parts(root).map(paths).max().unwrap_or(0)
}

fn patterns(part: &Value) -> impl Iterator<Item = &str> {
    name_patterns(part).chain(part["pattern"].as_str())
}

fn name_patterns(part: &Value) -> impl Iterator<Item = &str> {
    part["patternProperties"].as_object().into_iter().flatten().map(|(pattern, _)| pattern.as_str())
}

/// `root`, and every value in it.
fn parts(root: &Value) -> impl Iterator<Item = &Value> {
    let mut ahead = vec![root];
    std::iter::from_fn(move || {
        let part = ahead.pop()?;
        ahead.extend(part.as_array().into_iter().flatten());
        ahead.extend(part.as_object().into_iter().flat_map(|members| members.values()));
        Some(part)
    })
}

struct Counter<'a> {
    root: &'a Value,
    /// By address. A part that is being counted reads as endless, which is what a cycle is.
    counted: HashMap<*const Value, usize>,
}

impl Counter<'_> {
    fn branches(&mut self, schema: &Value, chain: usize) -> usize {
        if !schema.is_object() {
            return 1;
        }
        if chain > MAX_CHAIN {
            return usize::MAX;
        }
        if let Some(count) = self.counted.get(&std::ptr::from_ref(schema)) {
            return *count;
        }
        self.counted.insert(schema, usize::MAX);
        let lists = IN_PLACE.iter().filter_map(|keyword| schema.get(keyword)?.as_array()).flatten();
        let singles = SINGLE.iter().filter_map(|keyword| schema.get(keyword));
        let count = (lists.chain(singles).chain(referent(self.root, schema)))
            .fold(1, |count: usize, part| count.saturating_add(self.branches(part, chain + 1)));
        self.counted.insert(schema, count);
        count
    }
}
