//! The search's figures.

use std::{
    collections::BTreeMap,
    hint::black_box,
    time::{Duration, Instant},
};

use mcp_proto::Tool;
use tool_search::{Segment, search};

use crate::{
    data::{Labelled, Part, Query},
    heading, row,
};

const TIMED_TOOLS: usize = 10_000;
const TIMED_PASSES: usize = 5;

pub(crate) fn report(tools: &[Labelled], queries: &[Query], misses: bool) {
    let mut servers = BTreeMap::<&str, Vec<&Tool>>::new();
    for labelled in tools {
        servers.entry(&labelled.server).or_default().push(&labelled.tool);
    }
    let servers: Vec<_> = servers.into_iter().collect();
    let segments: Vec<_> =
        servers.iter().map(|(name, tools)| Segment::new(name, "", tools.iter().copied())).collect();
    let segments: Vec<_> = segments.iter().collect();

    let first_five = |query: &str| -> Vec<_> {
        (search(&segments, query, 5, |_, _| true).iter())
            .map(|hit| (servers[hit.segment].0, servers[hit.segment].1[hit.tool].name.as_str()))
            .collect()
    };
    let mut ranks = Vec::new();
    for (index, Query { query, accept }) in queries.iter().enumerate() {
        let part = Part::of_line(index);
        let [rank, mistyped_rank] = [query, &mistype(query)].map(|query| {
            first_five(query)
                .iter()
                .position(|hit| accept.iter().any(|(s, t)| (&**s, &**t) == *hit))
        });
        if misses && part == Part::Development && rank.is_none() {
            println!("missed\t{query}\twanted {accept:?}\tgot {:?}", first_five(query));
        }
        ranks.push((part, (rank, mistyped_rank)));
    }
    heading("Search");
    row("right tool first", &ranks, |(rank, _)| *rank == Some(0));
    row("right tool in the first five", &ranks, |(rank, _)| rank.is_some());
    row("the same, with a typo", &ranks, |(_, rank)| rank.is_some());

    println!(
        "\nSearch of {TIMED_TOOLS} tools (each query, with and without a typo, at its best of {TIMED_PASSES} passes)"
    );
    let queries: Vec<_> =
        queries.iter().flat_map(|Query { query, .. }| [query.clone(), mistype(query)]).collect();
    for connectors in [10, 400] {
        time(tools, &queries, connectors);
    }
}

/// `query` with the two middle letters of its longest word swapped.
fn mistype(query: &str) -> String {
    let longest = query.split(' ').max_by_key(|word| word.len()).unwrap_or(query);
    let mut letters: Vec<_> = longest.chars().collect();
    if let Some(before) = (letters.len() / 2).checked_sub(1) {
        letters.swap(before, before + 1);
    }
    query.replacen(longest, &String::from_iter(letters), 1)
}

fn time(tools: &[Labelled], queries: &[String], connectors: usize) {
    let repeated: Vec<_> = tools.iter().cycle().take(TIMED_TOOLS).collect();
    let start = Instant::now();
    let segments: Vec<_> = (repeated.chunks(TIMED_TOOLS / connectors))
        .map(|chunk| {
            Segment::new(&chunk[0].server, "", chunk.iter().map(|labelled| &labelled.tool))
        })
        .collect();
    let indexing = start.elapsed();
    let segments: Vec<_> = segments.iter().collect();

    // Whole passes, so that no query finds its own data still in the cache.
    let mut times = vec![Duration::MAX; queries.len()];
    for _ in 0..TIMED_PASSES {
        for (best, query) in times.iter_mut().zip(queries) {
            let start = Instant::now();
            black_box(search(&segments, query, 10, |_, _| true));
            *best = start.elapsed().min(*best);
        }
    }
    times.sort();
    let [median, p95, slowest] =
        [50, 95, 100].map(|percent| times[(times.len() - 1) * percent / 100]);
    println!(
        "  in {connectors:>3} connectors: median {median:.0?}, 95th percentile {p95:.0?}, \
         slowest {slowest:.0?}; indexed in {indexing:.0?}"
    );
}
