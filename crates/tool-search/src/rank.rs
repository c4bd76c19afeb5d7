//! Scores tools against a query.

use std::collections::BinaryHeap;

use crate::{Segment, query::Query, term::Term};

/// The bonus of a tool whose whole name the query covers.
const NAME_COVERED: f32 = 0.25;
/// What is left of a score if the tool changes things and the query only asks, or the reverse.
const OTHER_INTENT: f32 = 0.9;
/// Above any score that words can reach.
const EXACT_NAME: f32 = 10_000.0;

/// A tool that matches a query.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Hit {
    /// The position of its segment among those searched.
    pub segment: usize,
    /// Its position among the tools that the segment was built from.
    pub tool: usize,
    /// Higher is better. Scores of different searches do not compare.
    pub score: f32,
}

/// The best `limit` tools for `query` among those for which `visible(segment, tool)` holds.
///
/// A tool whose name is the query comes first, whether the name is bare, `connector__tool` or
/// `connector.tool`. Ties keep the order of the segments and tools. A query that matches nothing,
/// such as an empty one, finds nothing. `visible` is asked only until `limit` tools are found.
pub fn search(
    segments: &[&Segment],
    query: &str,
    limit: usize,
    visible: impl Fn(usize, usize) -> bool,
) -> Vec<Hit> {
    // Tools are numbered through all segments; these are each segment's first number, and the end.
    let mut starts = vec![0];
    for segment in segments {
        starts.push(starts[starts.len() - 1] + segment.names.len());
    }
    let mut scores = score(segments, &starts, &Query::new(segments, query));
    raise_exact_names(segments, &starts, query.trim(), &mut scores);

    // The bits of a positive float sort as it does.
    let mut best: BinaryHeap<u64> = (scores.iter().zip(0u32..))
        .filter(|(score, _)| **score > 0.0)
        .map(|(score, number)| u64::from(score.to_bits()) << 32 | u64::from(!number))
        .collect();
    std::iter::from_fn(|| best.pop())
        .map(|key| {
            let number = !(key as u32) as usize;
            let segment = starts.partition_point(|&start| start <= number) - 1;
            Hit { segment, tool: number - starts[segment], score: scores[number] }
        })
        .filter(|hit| visible(hit.segment, hit.tool))
        .take(limit)
        .collect()
}

#[derive(Clone, Copy, Default)]
struct Match {
    worth: f32,
    name_share: f32,
}

fn score(segments: &[&Segment], starts: &[usize], query: &Query) -> Vec<f32> {
    let mut totals = vec![Match::default(); starts[segments.len()]];
    let mut best = totals.clone();
    for concept in &query.concepts {
        for choice in concept {
            for &(segment, entry) in &choice.found {
                let best = &mut best[starts[segment]..starts[segment + 1]];
                if entry.connector > 0.0 {
                    let worth = choice.worth * entry.connector;
                    best.iter_mut().for_each(|tool| tool.worth = tool.worth.max(worth));
                }
                for posting in segments[segment].postings(entry) {
                    let tool = &mut best[posting.tool as usize];
                    let strength = 1.0 - (1.0 - posting.strength()) * (1.0 - entry.connector);
                    tool.worth = tool.worth.max(choice.worth * strength);
                    tool.name_share = tool.name_share.max(choice.fidelity * posting.name_share());
                }
            }
        }
        for (total, best) in totals.iter_mut().zip(&mut best) {
            let best = std::mem::take(best);
            total.worth += best.worth;
            total.name_share += best.name_share;
        }
    }
    let changes = segments.iter().flat_map(|segment| &segment.changes);
    let score = |(total, changes): (&Match, &bool)| {
        let intent = if *changes == query.changes { 1.0 } else { OTHER_INTENT };
        total.worth * intent * (1.0 + NAME_COVERED * total.name_share.min(1.0))
    };
    totals.iter().zip(changes).map(score).collect()
}

fn raise_exact_names(segments: &[&Segment], starts: &[usize], query: &str, scores: &mut [f32]) {
    let whole = Term::name(query);
    for (segment, start) in segments.iter().zip(starts) {
        let qualified = (query.split_at_checked(segment.connector.len()))
            .filter(|(connector, _)| connector.eq_ignore_ascii_case(&segment.connector))
            .and_then(|(_, rest)| rest.strip_prefix("__").or_else(|| rest.strip_prefix('.')))
            .map(|bare| (bare, Term::name(bare), 3.0));
        for (name, term, rank) in qualified.into_iter().chain([(query, whole, 1.0)]) {
            for posting in segment.entry(term).map_or(&[][..], |entry| segment.postings(entry)) {
                let tool = posting.tool as usize;
                let same_case = f32::from(*segment.names[tool] == *name);
                scores[start + tool] += EXACT_NAME * (rank + same_case);
            }
        }
    }
}
