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

    let mut ranks = Vec::new();
    for (index, Query { query, accept }) in queries.iter().enumerate() {
        let found: Vec<_> = (search(&segments, query, 100, |_, _| true).iter())
            .map(|hit| (servers[hit.segment].0, servers[hit.segment].1[hit.tool].name.as_str()))
            .collect();
        let rank = found.iter().position(|hit| accept.iter().any(|(s, t)| (&**s, &**t) == *hit));
        let (part, rank) = (Part::of_line(index), rank.map_or(usize::MAX, |rank| rank + 1));
        if misses && part == Part::Development && rank > 5 {
            let first: Vec<_> = found.iter().take(5).map(|(_, tool)| tool).collect();
            println!(
                "missed\t{query}\twanted {:?} at {}\tgot {first:?}",
                accept.first(),
                rank.min(101)
            );
        }
        ranks.push((part, rank));
    }
    heading("Search");
    row("right tool first", &ranks, |rank| *rank == 1);
    row("right tool in the first five", &ranks, |rank| *rank <= 5);

    println!("\nSearch of {TIMED_TOOLS} tools (each query's best of {TIMED_PASSES} passes)");
    for connectors in [10, 400] {
        time(tools, queries, connectors);
    }
}

fn time(tools: &[Labelled], queries: &[Query], connectors: usize) {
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
        for (best, Query { query, .. }) in times.iter_mut().zip(queries) {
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
