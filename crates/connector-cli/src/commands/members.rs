//! The people of a workspace.

use anyhow::Result;
use connector_model::{Invitation, MemberView, NewMember, Role};
use serde_json::json;

use super::values;
use crate::{Connection, terminal::cell};

#[derive(clap::Subcommand)]
pub(crate) enum Members {
    /// List the members
    List,
    /// Add a member
    Add {
        email: String,
        #[arg(long, value_parser = values::role(), default_value = "approver")]
        role: Role,
    },
    /// Give a member a new one-time link to choose a password with
    Link { email: String },
    /// Give a member another role
    SetRole {
        email: String,
        #[arg(value_parser = values::role())]
        role: Role,
    },
    /// Remove a member
    Remove { email: String },
}

impl Members {
    pub(crate) async fn run(self, to: &Connection) -> Result<()> {
        let (members, output) = (to.workspace()?.at(["members"]), to.output());
        match self {
            Self::List => {
                let rows = members.list("members", None).await?;
                let headings = ["EMAIL", "ROLE", "HAS PASSWORD", "ADDED"];
                let cells = |it: MemberView| (it.email, it.role, it.has_password, it.created_at);
                output.list("members", &rows, &headings, cells, "There are no members.")
            }
            Self::Add { email, role } => {
                output.reply(&members.post(&NewMember { email, role }).await?, invitation)
            }
            Self::Link { email } => {
                output.reply(&members.at([&email, "link"]).post(&json!({})).await?, invitation)
            }
            Self::SetRole { email, role } => {
                output.fields(&members.at([&email]).patch(&json!({ "role": role })).await?)
            }
            Self::Remove { email } => {
                members.at([&email]).delete().await?;
                output.done(&format!("Removed {email}."))
            }
        }
    }
}

fn invitation(Invitation { member, link, .. }: Invitation) -> String {
    let (email, role, link) = (cell(member.email), cell(member.role), cell(link));
    format!("{email} ({role}) chooses a password at this link, which works once:\n{link}")
}
