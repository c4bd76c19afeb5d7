//! Connectors and their builds.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::{
    drift,
    values::{self, Credentials, items, text},
};
use crate::{Connection, Exit, api::Api, terminal};

const LONGEST_POLL_PAUSE: Duration = Duration::from_millis(500);

#[derive(clap::Subcommand)]
pub(crate) enum Connectors {
    /// List the connectors
    List,
    /// Add a connector, and wait for its build
    Add {
        /// Its tools are called NAME__TOOL
        name: String,
        /// The server's MCP endpoint
        #[arg(value_name = "URL")]
        server: String,
        #[command(flatten)]
        options: Options,
    },
    /// Show a connector
    Show { name: String },
    /// Change a connector
    #[command(alias = "update")]
    Change {
        name: String,
        /// Another endpoint. This clears its pins, hand-set classes and allow-list entries
        #[arg(long = "server-url", value_name = "URL")]
        server: Option<String>,
        #[command(flatten)]
        options: Options,
    },
    /// List and classify its tools again, and pin what is found
    Rebuild {
        name: String,
        /// Return while it is still building
        #[arg(long)]
        no_wait: bool,
    },
    /// Show how its server has changed its tools since they were pinned
    Diff(drift::Diff),
    /// Pin the changed tools
    Accept(drift::Accept),
    /// Store one user's own token, or with none, delete it
    UserToken {
        name: String,
        user: String,
        /// The token, @FILE or -
        token: Option<String>,
    },
    /// Delete a connector with its secrets
    #[command(alias = "remove")]
    Delete {
        name: String,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(clap::Args)]
pub(crate) struct Options {
    /// What it is good for, written for the model
    #[arg(long)]
    description: Option<String>,
    #[command(flatten)]
    credentials: Credentials,
    /// Sign each user in with OAuth when the server asks
    #[arg(long)]
    oauth: bool,
    /// Which reads need a person; rules go in --options
    #[arg(long, value_parser = ["never", "once", "always", "auto"])]
    approval: Option<String>,
    /// Any option of the API, as a JSON object or @FILE; null clears one
    #[arg(long, value_name = "JSON")]
    options: Option<String>,
    /// Return while it is still building
    #[arg(long)]
    no_wait: bool,
}

impl Options {
    fn fields(&self, name: &str, url: Option<&str>) -> Result<Map<String, Value>> {
        let mut fields: Map<_, _> =
            values::json("--options", self.options.as_deref().unwrap_or("{}"))?;
        if self.oauth {
            fields.entry("auth").or_insert(json!({}));
        }
        fields.extend(values::without_nulls(json!({
            "name": name,
            "url": url,
            "description": self.description,
            "token": self.credentials.token()?,
            "headers": Some(self.credentials.headers()?).filter(|headers| !headers.is_empty()),
            "approval": self.approval,
        })));
        Ok(fields)
    }
}

impl Connectors {
    pub(crate) async fn run(self, to: &Connection) -> Result<Exit> {
        let (connectors, output) = (to.workspace()?.at(["connectors"]), to.output());
        match self {
            Self::Add { name, server, options } => {
                let added = connectors.post(&options.fields(&name, Some(&server))?).await?;
                return report_build(to, added, options.no_wait).await;
            }
            Self::Change { name, server, options } => {
                let changed = connectors
                    .at([&name])
                    .patch(&options.fields(&name, server.as_deref())?)
                    .await?;
                return report_build(to, changed, options.no_wait).await;
            }
            Self::Rebuild { name, no_wait } => {
                let building = connectors.at([&name, "rebuild"]).post(&json!({})).await?;
                return report_build(to, building, no_wait).await;
            }
            Self::List => list(to, &connectors).await?,
            Self::Show { name } => {
                output.show(&connectors.at([&name]).get().await?, terminal::fields)?
            }
            Self::Diff(diff) => diff.run(to).await?,
            Self::Accept(accept) => accept.run(to).await?,
            Self::UserToken { name, user, token: Some(token) } => {
                let token = json!({ "token": values::text_or_file(&token)? });
                connectors
                    .at([&name, "tokens", &user])
                    .exchange(reqwest::Method::PUT, &token)
                    .await?;
                output.done(&format!("Stored the token of {user}."))?;
            }
            Self::UserToken { name, user, token: None } => {
                connectors.at([&name, "tokens", &user]).delete().await?;
                output.done(&format!("Deleted the token of {user}."))?;
            }
            Self::Delete { name, yes } => {
                values::make_sure(yes, &format!("Delete the connector {name} and its secrets?"))?;
                connectors.at([&name]).delete().await?;
                output.done(&format!("Deleted the connector {name}."))?;
            }
        }
        Ok(Exit::Success)
    }
}

async fn list(to: &Connection, connectors: &Api) -> Result<()> {
    let columns = [
        ("NAME", "/name"),
        ("STATE", "/state"),
        ("TOOLS", "/toolCount"),
        ("CHANGED", "/pendingChanges"),
        ("URL", "/url"),
        ("COMMAND", "/command"),
        ("ERROR", "/error"),
    ];
    let empty = "There are no connectors; `mcp-connector connectors add NAME URL` adds one.";
    to.output().list("connectors", &connectors.list("connectors", None).await?, &columns, empty)
}

/// The connector, once it is no longer building.
pub(crate) async fn built(workspace: &Api, name: &str) -> Result<Value> {
    let _spinner = terminal::spinner(&format!("Building {name}"));
    let mut pause = Duration::from_millis(20);
    loop {
        let connector = workspace.at(["connectors", name]).get().await?;
        if connector["state"] != "building" {
            return Ok(connector);
        }
        tokio::time::sleep(pause).await;
        pause = LONGEST_POLL_PAUSE.min(pause * 2);
    }
}

async fn report_build(to: &Connection, mut connector: Value, no_wait: bool) -> Result<Exit> {
    if !no_wait {
        connector = built(&to.workspace()?, text(&connector["name"])).await?;
    }
    to.output().show(&connector, |connector| {
        let name = text(&connector["name"]);
        match text(&connector["state"]) {
            "ready" if connector["signInRequired"] == true => {
                format!("{name} is ready, and shows its tools after `mcp-connector login {name}`.")
            }
            "ready" => {
                let changes = ["added", "changed", "removed"].into_iter().filter_map(|kind| {
                    let tools = &connector["changes"][kind];
                    (!items(tools).is_empty())
                        .then(|| format!("\n  {kind}: {}", terminal::cell(tools)))
                });
                format!(
                    "{name} is ready. Tools: {}{}",
                    connector["toolCount"],
                    changes.collect::<String>()
                )
            }
            "failed" => format!("{name} failed: {}", terminal::cell(&connector["error"])),
            state => format!("{name} is {state}."),
        }
    })?;
    Ok(if connector["state"] == "failed" { Exit::Failed } else { Exit::Success })
}
