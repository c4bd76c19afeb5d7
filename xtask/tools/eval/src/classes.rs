//! The classifier's figures.

use std::{hint::black_box, time::Instant};

use classifier::{Class, Offline};
use mcp_proto::Tool;

use crate::{
    data::{Labelled, Part, quarter},
    heading, row,
};

const TIMED_PASSES: usize = 5;

pub(crate) fn report(real: &[Labelled], hard: &[Labelled], misses: bool) {
    let by_server: Vec<_> = real.iter().map(|tool| (Part::of_server(&tool.server), tool)).collect();
    let deceptive: Vec<_> = hard.iter().map(|tool| (Part::Development, tool)).collect();
    table("Real tools", &by_server, Tool::clone);
    table("Real tools, no annotations", &by_server, |tool| Tool {
        annotations: None,
        ..tool.clone()
    });
    table("Deceptive tools", &deceptive, Tool::clone);

    let pass = |_| {
        let start = Instant::now();
        real.iter().for_each(|labelled| drop(black_box(Offline.verdict(&labelled.tool))));
        real.len() as f64 / start.elapsed().as_secs_f64()
    };
    let best = (0..TIMED_PASSES).map(pass).fold(0.0, f64::max);
    println!("\n{best:.0} tools a second on one core (the best of {TIMED_PASSES} passes)");

    let development =
        by_server.iter().chain(&deceptive).filter(|(part, _)| *part == Part::Development);
    for (_, Labelled { server, label, tool }) in development.filter(|_| misses) {
        let verdict = Offline.verdict(tool);
        if verdict.class != *label {
            let (label, class, quarter) = (label.as_str(), verdict.class.as_str(), quarter(server));
            println!(
                "{label} called {class}\tq{quarter} {server}\t{}\t{}",
                tool.name, verdict.reason
            );
        }
    }
}

fn table(title: &str, tools: &[(Part, &Labelled)], prepare: impl Fn(&Tool) -> Tool) {
    let [reads, writes] = [Class::Read, Class::Write].map(|label| {
        (tools.iter().filter(|(_, labelled)| labelled.label == label))
            .map(|(part, labelled)| (*part, Offline.verdict(&prepare(&labelled.tool)).class))
            .collect::<Vec<_>>()
    });
    heading(title);
    row("writes called read", &writes, |class| *class == Class::Read);
    row("writes called write", &writes, |class| *class == Class::Write);
    row("reads called read", &reads, |class| *class == Class::Read);
    row("reads called write", &reads, |class| *class == Class::Write);
}
