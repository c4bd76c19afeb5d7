//! Workspaces and their switches.

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::values::{self, Switch};
use crate::{Connection, terminal};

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
    #[arg(long, value_parser = ["auto", "answer_show"])]
    mode: Option<String>,
    /// Whether agents may ask for writes
    #[arg(long)]
    agent_writes: Option<Switch>,
    /// Whether its members get email
    #[arg(long)]
    send_email: Option<Switch>,
}

impl Settings {
    fn fields(&self) -> Map<String, Value> {
        let is_on = |switch: Option<Switch>| switch.map(|switch| switch == Switch::On);
        values::without_nulls(json!({
            "plan": self.plan,
            "mode": self.mode,
            "agentWrites": is_on(self.agent_writes),
            "sendEmail": is_on(self.send_email),
        }))
    }
}

impl Workspaces {
    pub(crate) async fn run(self, to: &Connection) -> Result<()> {
        let (all, output) = (to.v1()?.at(["workspaces"]), to.output());
        match self {
            Self::List => {
                let columns = [
                    ("NAME", "/name"),
                    ("PLAN", "/plan"),
                    ("WRITES", "/agentWrites"),
                    ("MODE", "/mode"),
                    ("KILL SWITCH", "/killSwitch"),
                ];
                let rows = all.list("workspaces", None).await?;
                output.list("workspaces", &rows, &columns, "There are no workspaces.")
            }
            Self::Create { name, settings } => {
                let mut new = settings.fields();
                new.insert("name".into(), name.into());
                output.show(&all.post(&new).await?, terminal::fields)
            }
            Self::Show => output.show(&to.workspace()?.get().await?, terminal::fields),
            Self::Change(settings) => {
                output.show(&to.workspace()?.patch(&settings.fields()).await?, terminal::fields)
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
        let workspace = to.workspace()?.patch(&json!({ "killSwitch": on })).await?;
        let now = if on { "on: no call runs" } else { "off" };
        to.output()
            .show(&workspace, |_| format!("The kill switch of {} is {now}.", to.workspace_name()))
    }
}
