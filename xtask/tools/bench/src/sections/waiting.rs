//! Many calls at once to a server that answers none until all have arrived.

use std::{sync::Arc, time::Instant};

use anyhow::Result;
use mcp_testkit::{Builder, Outcome, TestTool};
use rustix::process::{Resource, getrlimit};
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
/// Open files that are not connections of calls.
const SPARE_FILES: u64 = 200;

pub(super) async fn run(options: &Options) -> Result<()> {
    let columns = ["Upstream", "Calls", "All answered after", "Peak resident", "Target"];
    table("Calls waiting on a slow server at once", &columns);
    // Over HTTP/1.1 a call takes two connections, which the limit on open files may not allow.
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let most = usize::try_from(files.saturating_sub(SPARE_FILES) / 2)?;
    measure(options, "HTTP/1.1", upstream::server(), CALLS.min(most)).await?;
    measure(options, "TLS, HTTP/2", upstream::server().tls(), CALLS).await
}

async fn measure(options: &Options, label: &str, server: Builder, count: usize) -> Result<()> {
    let all_here = Arc::new(Barrier::new(count));
    let slow = TestTool::new(upstream::definition("get_slow_report", "Get a report."), move |_| {
        let all_here = all_here.clone();
        Outcome::later(async move {
            all_here.wait().await;
            Outcome::text("at last")
        })
    });
    let (server, data) = (server.tool(slow).start().await?, TempDir::new()?);
    if let Some(ca) = server.ca_pem() {
        std::fs::write(data.path().join("ca.pem"), ca)?;
        std::fs::write(data.path().join("config.toml"), "privateCas = 'ca.pem'")?;
    }
    let gateway = Gateway::start(options, data.path()).await?;
    gateway.connect("default", "up", &server.url()).await?;
    let key = gateway.key("default", "agent").await?;
    let expected = json!("at last").to_string().into();
    let shot =
        Shot::mcp("/mcp/tools", &key, "up__get_slow_report", &upstream::arguments(), expected)?;

    let (began, mut calls) = (Instant::now(), JoinSet::new());
    for _ in 0..count {
        let (mut connection, shot) = (connect(gateway.address).await?, shot.clone());
        calls.spawn(async move { shot.fire(&mut connection).await });
    }
    while let Some(answered) = calls.join_next().await {
        answered??;
    }
    let (took, peak) = (began.elapsed(), memory(gateway.pid, "VmHWM")?);
    gateway.check_ledger(count).await?;
    row(&[label, &count.to_string(), &time(took), &format!("{peak:.0} MiB"), &target(peak, 400.0)]);
    Ok(())
}
