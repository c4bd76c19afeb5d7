//! Approving and denying held calls.

use anyhow::Result;
use serde_json::{Value, json};

use super::{calls::describe, person::Person, values::text};
use crate::{Connection, Exit, api::Api, terminal};

#[derive(clap::Args)]
pub(crate) struct Approve {
    /// The call; without it, each held call is shown in turn
    call_id: Option<String>,
    /// Do not ask, even at a terminal
    #[arg(long, short, requires = "call_id")]
    yes: bool,
    #[command(flatten)]
    person: Person,
}

#[derive(clap::Args)]
pub(crate) struct Deny {
    call_id: String,
    /// What the agent is told
    #[arg(long)]
    reason: Option<String>,
    #[command(flatten)]
    person: Person,
}

impl Approve {
    pub(crate) async fn run(self, to: &Connection) -> Result<Exit> {
        self.person.acts(to, async |calls| self.decide(to, calls).await).await
    }

    async fn decide(&self, to: &Connection, calls: &Api) -> Result<Exit> {
        let Some(id) = &self.call_id else { return each_in_turn(to, calls).await };
        terminal::note(&describe(&calls.at([id]).get().await?));
        if !self.yes && terminal::is_attended() && !terminal::confirm("Approve?")? {
            terminal::note("The call is still held.");
            return Ok(Exit::Waiting);
        }
        decide(to, calls, id, "approve", json!({})).await?;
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
        let denial = json!({ "reason": self.reason });
        self.person
            .acts(to, async |calls| decide(to, calls, &self.call_id, "deny", denial).await)
            .await
    }
}

async fn decide(to: &Connection, calls: &Api, id: &str, verb: &str, body: Value) -> Result<()> {
    let call = calls.at([id, verb]).post(&body).await?;
    let state = text(&call["confirmation"]["state"]);
    to.output().show(&call, |_| format!("The call {} is {state}.", terminal::one_line(id)))
}
