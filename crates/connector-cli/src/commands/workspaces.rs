//! Workspaces and their switches.

use anyhow::Result;
use connector_model::{Mode, NewWorkspace, WorkspacePatch, WorkspaceView};

use super::values::{self, Switch};
use crate::Connection;

#[derive(clap::Subcommand)]
pub(crate) enum Workspaces {
    /// List the workspaces
    List,
    /// Make a workspace; asking again for the same changes nothing
    Create {
        name: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// Show the workspace
    Show,
    /// Change the workspace
    #[command(alias = "update", arg_required_else_help = true)]
    Change(Settings),
    /// Delete a workspace and all that it holds
    Delete {
        name: String,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Delete a user's keys, credentials, calls and results, and their name from the ledger
    EraseUser {
        user: String,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(clap::Args)]
pub(crate) struct Settings {
    /// Its plan
    #[arg(long)]
    plan: Option<String>,
    /// Whether agents may act, or only answer
    #[arg(long, value_parser = values::one_of::<Mode>(&["auto", "answer_show"]))]
    mode: Option<Mode>,
    /// Whether agents may ask for writes
    #[arg(long)]
    agent_writes: Option<Switch>,
    /// Whether its members get email
    #[arg(long)]
    send_email: Option<Switch>,
}

impl Settings {
    fn patch(self) -> WorkspacePatch {
        WorkspacePatch {
            plan: self.plan,
            mode: self.mode,
            agent_writes: self.agent_writes.map(|switch| switch == Switch::On),
            send_email: self.send_email.map(|switch| switch == Switch::On),
            ..WorkspacePatch::default()
        }
    }
}

impl Workspaces {
    pub(crate) async fn run(self, to: &Connection) -> Result<()> {
        let (all, output) = (to.v1()?.at(["workspaces"]), to.output());
        match self {
            Self::List => {
                let rows = all.list("workspaces", None).await?;
                let headings = ["NAME", "PLAN", "WRITES", "MODE", "KILL SWITCH"];
                let cells = |it: WorkspaceView| {
                    (it.name, it.plan, it.agent_writes, it.mode, it.kill_switch)
                };
                output.list("workspaces", &rows, &headings, cells, "There are no workspaces.")
            }
            Self::Create { name, settings } => {
                output.fields(&all.post(&NewWorkspace { name, settings: settings.patch() }).await?)
            }
            Self::Show => output.fields(&to.workspace()?.get().await?),
            Self::Change(settings) => {
                output.fields(&to.workspace()?.patch(&settings.patch()).await?)
            }
            Self::Delete { name, yes } => {
                values::make_sure(
                    yes,
                    &format!("Delete the workspace {name} and all that it holds?"),
                )?;
                all.at([&name]).delete().await?;
                output.done(&format!("Deleted the workspace {name}."))
            }
            Self::EraseUser { user, yes } => {
                values::make_sure(yes, &format!("Erase {user} from {}?", to.workspace_name()))?;
                to.workspace()?.at(["users", &user]).delete().await?;
                output.done(&format!("Erased {user}."))
            }
        }
    }
}

#[derive(clap::Args)]
pub(crate) struct KillSwitch {
    position: Switch,
}

impl KillSwitch {
    pub(crate) async fn run(self, to: &Connection) -> Result<()> {
        let on = self.position == Switch::On;
        let workspace = to
            .workspace()?
            .patch(&WorkspacePatch { kill_switch: Some(on), ..WorkspacePatch::default() })
            .await?;
        let now = if on { "on: no call runs" } else { "off" };
        to.output()
            .show(&workspace, |_| format!("The kill switch of {} is {now}.", to.workspace_name()))
    }
}
