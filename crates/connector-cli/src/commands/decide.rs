//! Approving and denying held calls.
//!
//! These never use a key from the data directory, so an agent with a shell cannot approve its own
//! call by running the command.

use anyhow::Result;
use serde_json::{Value, json};

use super::{calls::describe, values::text};
use crate::{
    Connection, Exit,
    api::{Api, ApiError},
    terminal,
};

#[derive(clap::Args)]
pub(crate) struct Approve {
    /// The call; without it, each held call is shown in turn
    call_id: Option<String>,
    /// Do not ask, even at a terminal
    #[arg(long, short, requires = "call_id")]
    yes: bool,
}

#[derive(clap::Args)]
pub(crate) struct Deny {
    call_id: String,
    /// What the agent is told
    #[arg(long)]
    reason: Option<String>,
}

fn calls_as_person(to: &Connection) -> Result<Api> {
    let key = to.given_key().ok_or(ApiError::NoKey(
        "only a person decides a call, with their own password or key; an agent must ask them",
    ))?;
    Ok(to.service()?.with_key(key)?.at(["v1", "workspaces", to.workspace_name(), "calls"]))
}

impl Approve {
    pub(crate) async fn run(self, to: &Connection) -> Result<Exit> {
        let calls = calls_as_person(to)?;
        let Some(id) = self.call_id else { return each_in_turn(to, &calls).await };
        terminal::note(&describe(&calls.at([&id]).get().await?));
        if !self.yes && terminal::is_attended() && !terminal::confirm("Approve?")? {
            terminal::note("The call is still held.");
            return Ok(Exit::Waiting);
        }
        decide(to, &calls, &id, "approve", json!({})).await?;
        Ok(Exit::Success)
    }
}

async fn each_in_turn(to: &Connection, calls: &Api) -> Result<Exit> {
    let held = calls.clone().query("state", Some("held")).list("calls", None).await?;
    if held.is_empty() {
        terminal::note("No call is waiting.");
    }
    let mut exit = Exit::Success;
    for call in held.iter().rev() {
        let id = text(&call["callId"]);
        terminal::note(&format!("\n{}", describe(call)));
        match terminal::ask("[a]pprove, [d]eny or [s]kip?")?.as_deref() {
            Some("a" | "approve") => decide(to, calls, id, "approve", json!({})).await?,
            Some("d" | "deny") => {
                let reason = terminal::ask("Reason, for the agent:")?;
                decide(to, calls, id, "deny", json!({ "reason": reason })).await?;
            }
            Some(_) => exit = Exit::Waiting,
            None => return Ok(Exit::Waiting),
        }
    }
    Ok(exit)
}

impl Deny {
    pub(crate) async fn run(self, to: &Connection) -> Result<()> {
        decide(to, &calls_as_person(to)?, &self.call_id, "deny", json!({ "reason": self.reason }))
            .await
    }
}

async fn decide(to: &Connection, calls: &Api, id: &str, verb: &str, body: Value) -> Result<()> {
    let call = calls.at([id, verb]).post(&body).await?;
    let state = text(&call["confirmation"]["state"]);
    to.output().show(&call, |_| format!("The call {} is {state}.", terminal::one_line(id)))
}
