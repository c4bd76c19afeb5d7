//! The people of a workspace.

use anyhow::Result;
use serde_json::{Value, json};

use super::values;
use crate::{Connection, terminal};

#[derive(clap::Subcommand)]
pub(crate) enum Members {
    /// List the members
    List,
    /// Add a member
    Add {
        email: String,
        #[arg(long, value_parser = values::ROLES, default_value = "approver")]
        role: String,
    },
    /// Give a member a new one-time link to choose a password with
    Link { email: String },
    /// Give a member another role
    SetRole {
        email: String,
        #[arg(value_parser = values::ROLES)]
        role: String,
    },
    /// Remove a member
    Remove { email: String },
}

impl Members {
    pub(crate) async fn run(self, to: &Connection) -> Result<()> {
        let (members, output) = (to.workspace()?.at(["members"]), to.output());
        match self {
            Self::List => {
                let columns = [
                    ("EMAIL", "/email"),
                    ("ROLE", "/role"),
                    ("HAS PASSWORD", "/hasPassword"),
                    ("ADDED", "/createdAt"),
                ];
                output.list(
                    "members",
                    &members.list("members", None).await?,
                    &columns,
                    "There are no members.",
                )
            }
            Self::Add { email, role } => output
                .show(&members.post(&json!({ "email": email, "role": role })).await?, invitation),
            Self::Link { email } => {
                output.show(&members.at([&email, "link"]).post(&json!({})).await?, invitation)
            }
            Self::SetRole { email, role } => output.show(
                &members.at([&email]).patch(&json!({ "role": role })).await?,
                terminal::fields,
            ),
            Self::Remove { email } => {
                members.at([&email]).delete().await?;
                output.done(&format!("Removed {email}."))
            }
        }
    }
}

fn invitation(member: &Value) -> String {
    let [email, role, link] = ["email", "role", "link"].map(|field| terminal::cell(&member[field]));
    format!("{email} ({role}) chooses a password at this link, which works once:\n{link}")
}
