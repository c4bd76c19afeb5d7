//! Many calls at once to a server that answers none until all have arrived.

use std::{sync::Arc, time::Instant};

use anyhow::Result;
use mcp_testkit::{Outcome, TestTool};
use serde_json::json;
use tempfile::TempDir;
use tokio::{sync::Barrier, task::JoinSet};

use crate::{
    Options,
    gateway::Gateway,
    load::{Shot, connect},
    process::memory,
    report::{row, table, target, time},
    upstream,
};

const CALLS: usize = 10_000;

pub(super) async fn run(options: &Options) -> Result<()> {
    let all_here = Arc::new(Barrier::new(CALLS));
    let slow = TestTool::new(upstream::definition("get_slow_report", "Get a report."), move |_| {
        let all_here = all_here.clone();
        Outcome::later(async move {
            all_here.wait().await;
            Outcome::text("at last")
        })
    });
    let (server, data) = (upstream::server().tool(slow).start().await?, TempDir::new()?);
    let gateway = Gateway::start(options, data.path()).await?;
    gateway.connect("default", "up", &server.url()).await?;
    let key = gateway.key("default", "agent").await?;
    let expected = json!("at last").to_string().into();
    let shot =
        Shot::mcp("/mcp/tools", &key, "up__get_slow_report", &upstream::arguments(), expected)?;

    let (began, mut calls) = (Instant::now(), JoinSet::new());
    for _ in 0..CALLS {
        let (mut connection, shot) = (connect(gateway.address).await?, shot.clone());
        calls.spawn(async move { shot.fire(&mut connection).await });
    }
    while let Some(answered) = calls.join_next().await {
        answered??;
    }
    let (took, peak) = (began.elapsed(), memory(gateway.pid, "VmHWM")?);
    gateway.check_ledger(CALLS).await?;
    table(
        "Calls waiting on a slow server at once",
        &["Calls", "All answered after", "Peak resident", "Target"],
    );
    row(&[&CALLS.to_string(), &time(took), &format!("{peak:.0} MiB"), &target(peak, 400.0)]);
    Ok(())
}
