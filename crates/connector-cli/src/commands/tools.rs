//! Tools: searching them, switching them and settling their classes.

use anyhow::Result;
use mcp_proto::text::clean;
use serde_json::{Value, json};

use super::values::{items, text};
use crate::{Connection, api::Api, terminal};

const SUMMARY_CHARS: usize = 100;

#[derive(clap::Subcommand)]
pub(crate) enum Tools {
    /// List tools with their class and the reason for it
    List {
        /// Only this connector's
        connector: Option<String>,
        /// Only those of this class
        #[arg(long, value_parser = ["read", "write", "unclassified"])]
        class: Option<String>,
    },
    /// Give tools to agents again
    Enable(Selection),
    /// Take tools away from agents
    Disable(Selection),
    /// Set the class of tools. One that the classifier calls a write stays one
    SetClass {
        #[arg(value_parser = ["read", "write", "unclassified"])]
        class: String,
        #[command(flatten)]
        tools: Selection,
    },
    /// Go through the unclassified tools, and say of each whether it reads or writes
    Review {
        /// Only this connector's
        connector: Option<String>,
    },
}

#[derive(clap::Args)]
pub(crate) struct Selection {
    connector: String,
    #[arg(required = true)]
    tools: Vec<String>,
}

impl Tools {
    pub(crate) async fn run(self, to: &Connection) -> Result<()> {
        let workspace = to.workspace()?;
        let tools = match self {
            Self::List { connector, class } => {
                let mut tools = Vec::new();
                for connector in connector_names(&workspace, connector).await? {
                    tools.extend(tools_of(&workspace, &connector, class.as_deref()).await?);
                }
                tools
            }
            Self::Enable(tools) => tools.set(&workspace, "enabled", json!(true)).await?,
            Self::Disable(tools) => tools.set(&workspace, "enabled", json!(false)).await?,
            Self::SetClass { class, tools } => tools.set(&workspace, "class", json!(class)).await?,
            Self::Review { connector } => review(&workspace, connector).await?,
        };
        let columns = [
            ("TOOL", "/tool"),
            ("CLASS", "/class"),
            ("ENABLED", "/enabled"),
            ("ALLOW LIST", "/allowListed"),
            ("REASON", "/reason"),
        ];
        to.output().list("tools", &tools, &columns, "No tools.")
    }
}

impl Selection {
    async fn set(self, workspace: &Api, field: &str, value: Value) -> Result<Vec<Value>> {
        let changes: Vec<_> =
            self.tools.iter().map(|name| json!({ "name": name, field: value })).collect();
        change(workspace, &self.connector, &changes).await
    }
}

async fn change(workspace: &Api, connector: &str, changes: &[Value]) -> Result<Vec<Value>> {
    let changed = workspace
        .at(["connectors", connector, "tools"])
        .patch(&json!({ "tools": changes }))
        .await?;
    Ok(items(&changed["tools"]).to_vec())
}

async fn connector_names(workspace: &Api, only: Option<String>) -> Result<Vec<String>> {
    if let Some(name) = only {
        return Ok(vec![name]);
    }
    let connectors = workspace.at(["connectors"]).list("connectors", None).await?;
    Ok(connectors.iter().map(|connector| text(&connector["name"]).into()).collect())
}

pub(crate) async fn tools_of(
    workspace: &Api,
    connector: &str,
    class: Option<&str>,
) -> Result<Vec<Value>> {
    Ok(workspace
        .at(["connectors", connector, "tools"])
        .query("class", class)
        .list("tools", None)
        .await?)
}

/// Each answer is saved at once, so a long review can be left at any point.
async fn review(workspace: &Api, only: Option<String>) -> Result<Vec<Value>> {
    let mut waiting = Vec::new();
    for connector in connector_names(workspace, only).await? {
        let tools = tools_of(workspace, &connector, Some("unclassified")).await?;
        waiting.extend(
            tools
                .into_iter()
                .filter(|tool| tool["enabled"] == true)
                .map(|tool| (connector.clone(), tool)),
        );
    }
    terminal::note(&format!(
        "Unclassified tools: {}. A tool marked read runs without asking.",
        waiting.len()
    ));
    let mut settled = Vec::new();
    for (number, (connector, tool)) in (1..).zip(&waiting) {
        let shown = json!({ "description": tool["description"], "input": tool["inputSchema"], "doubt": tool["reason"] });
        terminal::note(&format!(
            "\n{number}/{} {}\n{}",
            waiting.len(),
            terminal::cell(&tool["tool"]),
            terminal::fields(&shown)
        ));
        let (field, value) = loop {
            let answer = terminal::ask("[r]ead, [w]rite, [d]isable, [s]kip or [q]uit?")?;
            match answer.as_deref().unwrap_or("q") {
                "r" | "read" => break ("class", json!("read")),
                "w" | "write" => break ("class", json!("write")),
                "d" | "disable" => break ("enabled", json!(false)),
                "s" | "skip" | "" => break ("", Value::Null),
                "q" | "quit" => return Ok(settled),
                _ => {}
            }
        };
        if !value.is_null() {
            settled.extend(
                change(workspace, connector, &[json!({ "name": tool["name"], field: value })])
                    .await?,
            );
        }
    }
    Ok(settled)
}

#[derive(clap::Args)]
pub(crate) struct Search {
    /// What the tool should do
    query: Vec<String>,
    /// How many to show at most
    #[arg(long)]
    limit: Option<u32>,
}

impl Search {
    pub(crate) async fn run(self, to: &Connection) -> Result<()> {
        let search = to
            .workspace_as_agent()?
            .at(["tools"])
            .query("query", Some(self.query.join(" ")))
            .query("limit", self.limit);
        to.output().show(&search.get().await?, |found| {
            let brief = |tool: &Value| {
                let first_line =
                    text(&tool["description"]).trim().lines().next().unwrap_or_default();
                json!([tool["tool"], tool["class"], clean(first_line, SUMMARY_CHARS)])
            };
            let rows: Vec<_> = items(&found["results"]).iter().map(brief).collect();
            terminal::table(
                &[("TOOL", "/0"), ("CLASS", "/1"), ("DESCRIPTION", "/2")],
                &rows,
                "No tool fits.",
            )
        })
    }
}
