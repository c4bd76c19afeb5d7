//! Finding the code that starting and ordinary calls run, for the program's `build.rs`.

use std::{
    collections::{BTreeSet, HashSet},
    fs,
    path::Path,
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tempfile::TempDir;

use crate::{
    Options,
    gateway::{Door, Gateway, read},
    load::connect,
    upstream::{self, Payload},
};

const LIST: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../../../crates/mcp-connector/hot-symbols.txt");
/// The unused code that one prefix may take along. More makes the list shorter and last longer.
const SLACK_BYTES: u64 = 2_000;
/// Long enough for the work that is done every few seconds.
const IDLE: Duration = Duration::from_secs(7);

pub(crate) async fn run(options: &Options) -> Result<()> {
    let (data, traces) = (TempDir::new()?, TempDir::new()?);
    let output = format!("--callgrind-out-file={}/%p", traces.path().display());
    let tracer = [
        "valgrind",
        "--tool=callgrind",
        "--fair-sched=yes",
        "--demangle=no",
        "--compress-strings=no",
        &output,
    ];
    let server = upstream::server().start().await?;
    let start = async || Gateway::start_under(&tracer, options, data.path()).await;

    for _first_and_later in 0..2 {
        let gateway = start().await.context("valgrind is needed")?;
        tokio::time::sleep(IDLE).await;
        gateway.stop().await?;
    }
    let starting = executed(traces.path())?;

    let gateway = start().await?;
    gateway.connect("default", "up", &server.url()).await?;
    gateway.patch("default", json!({ "agentWrites": true, "writeAllowList": ["up.*"] })).await?;
    let agent = gateway.key("default", "agent").await?;
    gateway.write(&agent, &gateway.key("default", "approver").await?, "1").await?;
    gateway.stop().await?;

    let (gateway, mut calls) = (start().await?, 1);
    let mut connection = connect(gateway.address).await?;
    for payload in [Payload::small(), Payload::large(), Payload::escaped()] {
        for door in Door::ALL {
            read(door, "default", &agent, "up", &payload)?.fire(&mut connection).await?;
            calls += 1;
        }
    }
    tokio::time::sleep(IDLE).await;
    gateway.check_ledger(calls).await?;
    gateway.stop().await?;

    let mut functions = functions(&options.program()?)?;
    let mut groups = Vec::new();
    for executed in [starting, executed(traces.path())?] {
        let group: Vec<_> =
            prefixes(&functions, &executed).into_iter().map(str::to_owned).collect();
        functions.retain(|(name, _)| !group.iter().any(|prefix| name.starts_with(prefix)));
        groups.push(group.join("\n"));
    }
    fs::write(LIST, groups.join("\n\n") + "\n")?;
    println!("The next release build uses the new list.");
    Ok(())
}

fn executed(traces: &Path) -> Result<HashSet<String>> {
    let mut names = HashSet::new();
    for trace in fs::read_dir(traces)? {
        let trace = fs::read_to_string(trace?.path())?;
        // An apostrophe is followed by a depth of recursion.
        let found = trace.lines().filter_map(|line| line.strip_prefix("fn=")?.split('\'').next());
        names.extend(found.map(str::to_owned));
    }
    Ok(names)
}

/// Their names and sizes, in the order of their names.
fn functions(program: &Path) -> Result<Vec<(String, u64)>> {
    let listed = Command::new("nm").arg("--portability").arg(program).output()?;
    ensure!(listed.status.success(), "nm cannot read {}", program.display());
    let function = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [name, "t" | "T", _, size] => Some((name.into(), u64::from_str_radix(size, 16).ok()?)),
        _ => None,
    };
    let mut functions: Vec<_> =
        String::from_utf8(listed.stdout)?.lines().filter_map(function).collect();
    functions.sort_unstable();
    Ok(functions)
}

/// For each executed function, the shortest prefix that takes along little else. It ends before
/// the name's hash, which differs from one build to the next.
fn prefixes<'a>(functions: &'a [(String, u64)], executed: &HashSet<String>) -> BTreeSet<&'a str> {
    let is_narrow = |prefix: &&str| {
        let first = functions.partition_point(|(name, _)| name.as_str() < *prefix);
        let matched = functions[first..].iter().take_while(|(name, _)| name.starts_with(prefix));
        let mut unused = 0;
        matched.filter(|(name, _)| !executed.contains(name)).all(|(_, size)| {
            unused += size;
            unused <= SLACK_BYTES
        })
    };
    let shortest = |name: &'a str| {
        let name = name.rfind("17h").map_or(name, |hash| &name[..hash + 3]);
        (1..name.len()).map(|length| &name[..length]).find(is_narrow).unwrap_or(name)
    };
    let names = functions.iter().filter(|(name, _)| executed.contains(name));
    names.map(|(name, _)| shortest(name)).collect()
}
