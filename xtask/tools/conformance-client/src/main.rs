//! The client that the official MCP conformance suite drives.
//!
//! It plays the application and its user. All protocol behaviour is the libraries' own.

mod auth;
mod tools;

use std::{env, sync::Arc};

use anyhow::{Context, Result};
use mcp_proto::Revision;
use mcp_transport::{Client, Guard, HttpClient};
use serde_json::Value;

/// What the suite asks for.
struct Scenario {
    name: String,
    url: String,
    revision: Option<Revision>,
    /// The scenario's own data, or null.
    context: Value,
}

impl Scenario {
    fn from_env() -> Result<Self> {
        let variable = |name| env::var(format!("MCP_CONFORMANCE_{name}")).ok();
        Ok(Self {
            name: variable("SCENARIO").context("run this through cargo xtask conformance")?,
            url: env::args().skip(1).next_back().context("the server's URL is missing")?,
            revision: variable("PROTOCOL_VERSION").and_then(|date| Revision::parse(&date)),
            context: serde_json::from_str(variable("CONTEXT").as_deref().unwrap_or("null"))?,
        })
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let scenario = Scenario::from_env()?;
    let http = HttpClient::new(Guard::allowing_loopback());
    let account = Arc::new(auth::Account::new(&http, &scenario)?);
    let builder = Client::builder()
        .token_source(account.clone())
        .signer(account)
        .discovery(scenario.revision.is_none_or(Revision::is_modern))
        .elicitation(true);
    let client = builder.http(&http, &scenario.url)?;
    tools::exercise(&client, &scenario).await?;
    client.close().await;
    Ok(())
}
