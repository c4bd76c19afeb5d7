//! The same read from other kinds of server, and with credits that can run out.

use anyhow::{Context, Result};
use mcp_testkit::Era;
use serde_json::json;
use tempfile::TempDir;

use super::CONNECTIONS;
use crate::{
    Options,
    gateway::{Door, Gateway, read},
    load::compare,
    report::{ratio, row, table, time},
    upstream::{self, Payload},
};

const CONFIG: &str = "privateCas = ['h1.pem', 'h2.pem']
[plans.metered]
features = ['custom_mcp']
credits = 1000000000
";

pub(super) async fn run(options: &Options) -> Result<()> {
    let data = TempDir::new()?;
    let mut servers = Vec::new();
    for (label, name, server) in [
        ("Modern, JSON", "plain", upstream::server()),
        ("Modern, SSE", "sse", upstream::server().sse(true)),
        ("Legacy, SSE", "legacy", upstream::server().era(Era::Legacy).sse(true)),
        ("TLS, HTTP/1.1", "h1", upstream::server().tls_http1()),
        ("TLS, HTTP/2", "h2", upstream::server().tls()),
    ] {
        let server = server.start().await?;
        if let Some(ca) = server.ca_pem() {
            std::fs::write(data.path().join(format!("{name}.pem")), ca)?;
        }
        servers.push((label, name, server));
    }
    std::fs::write(data.path().join("config.toml"), CONFIG)?;
    let gateway = Gateway::start(options, data.path()).await?;
    let key = gateway.key("default", "agent").await?;
    let mut cases = Vec::new();
    for (label, name, server) in &servers {
        gateway.connect("default", name, &server.url()).await?;
        cases.push((*label, "default", key.clone(), *name));
    }
    gateway.post("/v1/workspaces", json!({ "name": "metered", "plan": "metered" })).await?;
    gateway.connect("metered", "plain", &servers.first().context("no server")?.2.url()).await?;
    cases.push((
        "Modern, JSON, a plan with a limit",
        "metered",
        gateway.key("metered", "agent").await?,
        "plain",
    ));

    table(
        "CPU per read through `/mcp/tools`, by upstream",
        &["Upstream", "Result", "CPU", "Times the first"],
    );
    let mut calls = 0;
    for payload in [Payload::small(), Payload::large()] {
        let subjects = cases.iter().map(|(_, workspace, key, connector)| {
            Ok(gateway.subject([read(Door::Tools, workspace, key, connector, &payload)?]))
        });
        let subjects = subjects.collect::<Result<Vec<_>>>()?;
        let figures = compare(&subjects, CONNECTIONS, options.duration(), options.rounds).await?;
        for ((label, workspace, ..), one) in cases.iter().zip(&figures) {
            row(&[label, payload.label, &time(one.cpu), &ratio(one.cpu, figures[0].cpu)]);
            calls += if *workspace == "default" { one.calls } else { 0 };
        }
    }
    gateway.check_ledger(calls).await
}
