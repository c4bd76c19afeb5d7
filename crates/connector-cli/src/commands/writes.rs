//! The switch for agent writes, and the allow list.

use anyhow::Result;
use connector_model::{WorkspacePatch, WorkspaceView};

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
        let (workspace, mut patch) = (to.workspace()?, WorkspacePatch::default());
        match self {
            Self::Show => return to.output().reply(&workspace.get().await?, describe),
            Self::On => patch.agent_writes = Some(true),
            Self::Off => patch.agent_writes = Some(false),
            Self::Allow { tools } => patch.allow_writes = tools,
            Self::Disallow { tools } => patch.disallow_writes = tools,
        }
        to.output().reply(&workspace.patch(&patch).await?, describe)
    }
}

fn describe(workspace: WorkspaceView) -> String {
    let switch = if workspace.agent_writes {
        "Agent writes are on; a person confirms each."
    } else {
        "Agent writes are off; `mcp-connector writes on` turns them on."
    };
    let entries = workspace.write_allow_list.iter().map(|entry| [entry]);
    format!("{switch}\n\n{}", terminal::table(&["ALLOW LIST"], entries, "The allow list is empty."))
}
