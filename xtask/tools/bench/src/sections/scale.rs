//! The cost of a read on a service that has a great deal in it.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use connector_service::{
    Class,
    ports::{Entry, Outcome, Store},
};
use connector_store::{Location, SqlStore};
use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};
use jiff::Timestamp;
use serde_json::json;
use tempfile::TempDir;

use super::{CONNECTIONS, features::timed};
use crate::{
    Options,
    gateway::{Door, Gateway, read},
    load::{Shot, compare, connect},
    process::memory,
    report::{ratio, row, table, target, time},
    upstream::{self, Payload},
};

const WORKSPACES: usize = 1_000;
const TOOLS_EACH: u64 = 100;

pub(super) async fn run(options: &Options) -> Result<()> {
    let (server, payload) =
        (upstream::server_of_tenants(TOOLS_EACH).start().await?, Payload::small());
    let (small_data, large_data) = (TempDir::new()?, TempDir::new()?);
    let small = Gateway::start(options, small_data.path()).await?;
    small.connect("default", "up", &server.url()).await?;
    let only_key = small.key("default", "agent").await?;

    let large = Gateway::start(options, large_data.path()).await?;
    let names: Vec<Arc<str>> = (0..WORKSPACES).map(|n| format!("w{n}").into()).collect();
    let furnish = async |name: &Arc<str>| {
        large.post("/v1/workspaces", json!({ "name": name })).await?;
        large.connect(name, "up", &format!("{}?{}", server.url(), &name[1..])).await?;
        large.key(name, "agent").await
    };
    let keys: Vec<_> = stream::iter(&names).map(furnish).buffered(4).try_collect().await?;
    let (shots, own) = (reads(&keys, &payload)?, reads(&keys, &Payload::own())?);
    large.stop().await?;
    fill_ledger(large_data.path(), &names, options.rows).await?;
    let large = Gateway::start(options, large_data.path()).await?;
    let mut connection = connect(large.address).await?;
    for shot in shots.iter().chain(&own) {
        shot.fire(&mut connection).await?;
    }
    // Each workspace's first use also starts a watch of its server, and one look at its tools.
    tokio::time::sleep(Duration::from_secs(12)).await;

    let subjects = [
        small.subject(reads([&only_key; WORKSPACES], &payload)?),
        large.subject(reads([&keys[0]; WORKSPACES], &payload)?),
        large.subject(shots.clone()),
        large.subject(own),
    ];
    let figures = compare(&subjects, CONNECTIONS, options.duration(), options.rounds).await?;
    let title = format!(
        "With {WORKSPACES} workspaces of {TOOLS_EACH} tools, and {} ledger rows",
        options.rows
    );
    table(&title, &["Reads", "CPU", "Times the first", "Target"]);
    row(&["On an empty service", &time(figures[0].cpu), "1", ""]);
    for (label, one) in
        ["In one workspace", "Over all, of one tool", "Over all, each of its own tool"]
            .into_iter()
            .zip(&figures[1..])
    {
        let verdict = target(one.cpu.div_duration_f64(figures[0].cpu), 1.2);
        row(&[label, &time(one.cpu), &ratio(one.cpu, figures[0].cpu), &verdict]);
    }

    table("On that service", &["What", "Figure"]);
    row(&["Ready", &time(large.ready_after)]);
    row(&[
        "Resident, with every workspace in use",
        &format!("{:.0} MiB", memory(large.pid, "VmRSS")?),
    ]);
    let change = async |n: usize| {
        large.patch("w1", json!({ "agentWrites": n.is_multiple_of(2) })).await?;
        shots[0].fire(&mut connect(large.address).await?).await
    };
    row(&["Changing one workspace, then a read in another", &timed(20, change).await?]);
    for path in [
        "w1/ledger",
        "w1/ledger?outcome=failed",
        "w1/ledger?user=user7",
        "w1/ledger?callId=call1",
        "w1/usage",
        "/v1/usage",
    ] {
        row(&[&format!("`GET {path}`"), &timed(5, async |_| large.get(path).await).await?]);
    }
    let usage = large.get("/v1/usage").await?;
    let recorded: u64 = usage["usage"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|row| row["calls"].as_u64())
        .sum();
    let made = options.rows
        + 2 * shots.len()
        + figures[1..].iter().map(|one| one.calls).sum::<usize>()
        + 20;
    ensure!(recorded == made as u64, "{made} calls, and {recorded} in the ledger");
    Ok(())
}

/// One read for each key. Every subject has as many, so the load costs the same to make.
fn reads<'a>(keys: impl IntoIterator<Item = &'a String>, payload: &Payload) -> Result<Vec<Shot>> {
    keys.into_iter().map(|key| read(Door::Tools, "", key, "up", payload)).collect()
}

/// Appends through the store itself, which is quicker than making the calls.
async fn fill_ledger(data: &Path, workspaces: &[Arc<str>], rows: usize) -> Result<()> {
    let keys = std::fs::read_to_string(data.join("sealing.key"))?.trim().parse()?;
    let store = SqlStore::open(&Location::directory(data), keys).await?;
    let entry = |n: usize| Entry {
        workspace: workspaces[n % workspaces.len()].clone(),
        at: Timestamp::now(),
        outcome: if n.is_multiple_of(997) { Outcome::Failed } else { Outcome::Completed },
        caller: "key:agent".into(),
        user: Some(format!("user{}", n % 53).into()),
        call_id: Some(format!("call{n}").into()),
        tool: Some("up__get_small_report".into()),
        class: Some(Class::Read),
        gate: None,
        confirmed_by: None,
        duration_micros: 100,
        credits: 1,
        detail: None,
    };
    for first in (0..rows).step_by(1_000) {
        try_join_all((first..rows.min(first + 1_000)).map(|n| store.append(entry(n), None)))
            .await?;
        tokio::task::yield_now().await;
    }
    Ok(store.close().await?)
}
