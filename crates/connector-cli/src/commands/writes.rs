//! The switch for agent writes, and the allow list.

use anyhow::Result;
use serde_json::{Value, json};

use super::values::items;
use crate::{Connection, terminal};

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
            Self::Allow { tools } => workspace.patch(&json!({ "allowWrites": tools })).await?,
            Self::Disallow { tools } => {
                workspace.patch(&json!({ "disallowWrites": tools })).await?
            }
        };
        to.output().show(&settings, describe)
    }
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
