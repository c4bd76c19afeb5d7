//! The switch for agent writes, and the allow list.

use anyhow::Result;
use serde_json::{Value, json};

use super::values::{items, text};
use crate::{
    Connection,
    api::{Api, ApiError},
    terminal,
};

#[derive(clap::Subcommand)]
pub(crate) enum Writes {
    /// Show whether writes are on, and the allow list
    #[command(alias = "list")]
    Show,
    /// Let agents ask for the writes on the allow list. A person still confirms each
    On,
    /// Refuse every write
    Off,
    /// Add to the allow list
    Allow {
        /// CONNECTOR.TOOL, or 'CONNECTOR.*' for the tools that it has today
        #[arg(required = true)]
        tools: Vec<String>,
    },
    /// Remove from the allow list
    Disallow {
        /// CONNECTOR.TOOL or 'CONNECTOR.*'
        #[arg(required = true)]
        tools: Vec<String>,
    },
}

impl Writes {
    pub(crate) async fn run(self, to: &Connection) -> Result<()> {
        let workspace = to.workspace()?;
        let settings = match self {
            Self::Show => workspace.get().await?,
            Self::On => workspace.patch(&json!({ "agentWrites": true })).await?,
            Self::Off => workspace.patch(&json!({ "agentWrites": false })).await?,
            Self::Allow { tools } => allow(&workspace, tools).await?,
            Self::Disallow { tools } => disallow(&workspace, &tools).await?,
        };
        to.output().show(&settings, describe)
    }
}

async fn allow_list(workspace: &Api) -> Result<Vec<String>> {
    Ok(items(&workspace.get().await?["writeAllowList"])
        .iter()
        .map(|tool| text(tool).into())
        .collect())
}

pub(crate) async fn allow(workspace: &Api, tools: Vec<String>) -> Result<Value> {
    let list = [allow_list(workspace).await?, tools].concat();
    Ok(workspace.patch(&json!({ "writeAllowList": list })).await?)
}

async fn disallow(workspace: &Api, tools: &[String]) -> Result<Value> {
    let mut list = allow_list(workspace).await?;
    let names = |given: &str, entry: &str| {
        entry.split_once('.').is_some_and(|(connector, tool)| {
            let rest = given.strip_prefix(connector).unwrap_or_default();
            rest.strip_prefix('.')
                .or(rest.strip_prefix("__"))
                .is_some_and(|rest| rest == tool || rest == "*")
        })
    };
    if let Some(absent) = tools.iter().find(|given| !list.iter().any(|entry| names(given, entry))) {
        return Err(ApiError::Usage(format!("{absent} is not on the allow list")).into());
    }
    list.retain(|entry| !tools.iter().any(|given| names(given, entry)));
    Ok(workspace.patch(&json!({ "writeAllowList": list })).await?)
}

fn describe(settings: &Value) -> String {
    let switch = if settings["agentWrites"] == true {
        "Agent writes are on; a person confirms each."
    } else {
        "Agent writes are off; `mcp-connector writes on` turns them on."
    };
    let list = items(&settings["writeAllowList"]);
    format!(
        "{switch}\n\n{}",
        terminal::table(&[("ALLOW LIST", "")], list, "The allow list is empty.")
    )
}
