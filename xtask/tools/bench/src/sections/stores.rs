//! The same load on each kind of database.

use std::time::Instant;

use anyhow::Result;
use futures_util::future::try_join_all;
use scratch_postgres::Postgres;
use serde_json::json;
use tempfile::TempDir;

use super::CONNECTIONS;
use crate::{
    Options,
    gateway::{Door, Gateway, read},
    load::{Shot, compare},
    report::{row, table, time},
    upstream::{self, Payload},
};

const WRITES_EACH: usize = 40;

pub(super) async fn run(options: &Options) -> Result<()> {
    let programs =
        scratch_postgres::programs(&std::env::current_exe()?.with_file_name("postgres"))?;
    let postgres = Postgres::start(&programs, &std::env::temp_dir())?;
    table(
        &format!("One replica, with {CONNECTIONS} callers"),
        &[
            "Database",
            "Reads a second",
            "Their CPU",
            "With a `callId`",
            "A read alone",
            "Writes a second",
        ],
    );
    measure(options, "SQLite", "").await?;
    measure(options, "PostgreSQL", &format!("databaseUrl = '{}'", postgres.url("postgres"))).await
}

async fn measure(options: &Options, label: &str, config: &str) -> Result<()> {
    let (server, data) = (upstream::server().start().await?, TempDir::new()?);
    std::fs::write(data.path().join("config.toml"), config)?;
    let gateway = Gateway::start(options, data.path()).await?;
    gateway.connect("default", "up", &server.url()).await?;
    gateway.patch("default", json!({ "agentWrites": true, "writeAllowList": ["up.*"] })).await?;
    let agent = gateway.key("default", "agent").await?;
    let approver = gateway.key("default", "approver").await?;

    let reads = [gateway.subject([read(Door::Tools, "default", &agent, "up", &Payload::small())?])];
    let many = compare(&reads, CONNECTIONS, options.duration(), options.rounds).await?.remove(0);
    let alone = compare(&reads, 1, options.duration(), options.rounds).await?.remove(0);

    let named = json!({ "tool": "up__get_small_report", "arguments": upstream::arguments(), "callId": "a" });
    let named =
        Shot::new("/v1/workspaces/default/calls", &agent, &named, Payload::small().as_output())?;
    let named = [gateway.subject([named])];
    let named = compare(&named, CONNECTIONS, options.duration(), options.rounds).await?.remove(0);

    let began = Instant::now();
    try_join_all((0..CONNECTIONS).map(async |caller| {
        for number in 0..WRITES_EACH {
            gateway.write(&agent, &approver, &format!("{caller}-{number}")).await?;
        }
        anyhow::Ok(())
    }))
    .await?;
    let writes = CONNECTIONS * WRITES_EACH;
    let write_rate = format!("{:.0}", writes as f64 / began.elapsed().as_secs_f64());
    gateway.check_ledger(many.calls + alone.calls + named.calls + writes).await?;
    row(&[
        label,
        &many.per_second.to_string(),
        &time(many.cpu),
        &time(named.cpu),
        &time(alone.latency),
        &write_rate,
    ]);
    Ok(())
}
