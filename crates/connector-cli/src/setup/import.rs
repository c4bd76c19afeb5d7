//! `import`: the servers of a client's file become connectors. The file is left as it is.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::json;

use super::{
    plan::{self, Plan, Sources},
    transfer,
};
use crate::{Connection, Exit, terminal};

#[derive(clap::Args)]
pub(crate) struct Import {
    /// A file of Claude Code, Claude Desktop, Cursor or VS Code
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    sources: Sources,
    /// Let the service on this machine reach the local hosts and ports that the files name
    #[arg(long)]
    allow_local: bool,
    /// Show what would be imported, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Import {
    pub(crate) async fn run(self, to: &Connection) -> Result<Exit> {
        let files = plan::read_all(&self.files)?;
        for file in &files {
            let path = file.path().display();
            ensure!(
                !file.entries().is_empty(),
                "{path} lists no servers under mcpServers or servers"
            );
        }
        let mut plan = Plan::of(&files, &self.sources, None);
        let local = plan.local_endpoints();
        if !self.dry_run {
            ensure!(
                !self.allow_local || to.is_local(),
                "--allow-local works only on the service's own machine"
            );
            transfer::carry_out(&mut plan, to, if self.allow_local { &local } else { &[] }).await?;
        }
        to.output().show(&json!({ "servers": plan.report() }), |_| plan.describe())?;
        if plan.has_failures() && !self.allow_local && !local.is_empty() && to.is_local() {
            terminal::note(&format!("--allow-local lets the service reach {}.", local.join(", ")));
        }
        Ok(if plan.has_failures() { Exit::Failed } else { Exit::Success })
    }
}
