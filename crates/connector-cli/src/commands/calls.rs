//! Making calls and following them.
//!
//! An agent with a shell may run these, so what they print points to the console and never to
//! the command that approves.

use std::{collections::BTreeMap, time::Duration};

use anyhow::Result;
use mcp_proto::{Arguments, Object};
use reqwest::Method;
use serde::Serialize;
use serde_json::{Value, json, value::RawValue};

use super::values::{self, items, text};
use crate::{Connection, Exit, api::Api, terminal};

/// Longer than any wait for a person and any call that the service allows, together.
const PATIENCE: Duration = Duration::from_secs(75 * 60);

#[derive(clap::Args)]
pub(crate) struct Call {
    /// CONNECTOR__TOOL
    tool: String,
    /// A JSON object, @FILE, or - for standard input
    #[arg(default_value = "{}")]
    arguments: String,
    /// Makes repeats safe: a write runs at most once under one id
    #[arg(long)]
    call_id: Option<String>,
    /// The conversation, for policies and expressions
    #[arg(long)]
    session_id: Option<String>,
    /// If the call is held, wait this long for a person
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    wait: u32,
    /// With --json, include the server's own result
    #[arg(long)]
    include_result: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Request<'a> {
    tool: &'a str,
    arguments: Arguments,
    call_id: Option<&'a str>,
    session_id: Option<&'a str>,
    wait_seconds: u32,
    include_result: bool,
}

#[derive(clap::Subcommand)]
pub(crate) enum Calls {
    /// List the calls that wait for a person
    List {
        /// Those in another state, or "all"
        #[arg(long, default_value = "held")]
        state: String,
        /// How many to show at most
        #[arg(long, default_value_t = 100)]
        limit: usize,
    },
    /// Show a call with every argument
    Show { call_id: String },
    /// Run one of your own calls that has been approved
    Resume {
        call_id: String,
        /// If it is still held, wait this long for a person
        #[arg(long, value_name = "SECONDS", default_value_t = 0)]
        wait: u32,
    },
    /// Answer the server's questions. For a write, this takes an approver's key
    Input {
        call_id: String,
        /// Each answer under its question's key: a JSON object, @FILE or -
        responses: String,
        /// The round of questions that they answer
        #[arg(long, default_value_t = 1)]
        round: u32,
    },
    /// Read the next part of an output that was cut short
    Output { handle: String },
}

impl Call {
    pub(crate) async fn run(self, to: &Connection) -> Result<Exit> {
        let request = Request {
            tool: &self.tool,
            arguments: values::json("the arguments", &self.arguments)?,
            call_id: self.call_id.as_deref(),
            session_id: self.session_id.as_deref(),
            wait_seconds: self.wait,
            include_result: self.include_result,
        };
        send(to, to.workspace_as_agent()?.at(["calls"]), &request).await
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Input {
    input_responses: Arguments,
    round: u32,
}

impl Calls {
    pub(crate) async fn run(self, to: &Connection) -> Result<Exit> {
        let is_overseeing = matches!(self, Self::List { .. } | Self::Show { .. });
        let workspace = if is_overseeing { to.workspace()? } else { to.workspace_as_agent()? };
        let output = to.output();
        match self {
            Self::Resume { call_id, wait } => {
                return send(
                    to,
                    workspace.at(["calls", &call_id, "resume"]),
                    &json!({ "waitSeconds": wait }),
                )
                .await;
            }
            Self::Input { call_id, responses, round } => {
                let body =
                    Input { input_responses: values::json("the answers", &responses)?, round };
                return send(to, workspace.at(["calls", &call_id, "input"]), &body).await;
            }
            Self::List { state, limit } => {
                let wanted =
                    workspace.at(["calls"]).query("state", (state != "all").then_some(state));
                let columns = [
                    ("CALL", "/callId"),
                    ("STATE", "/confirmation/state"),
                    ("TOOL", "/tool"),
                    ("ASKED BY", "/confirmation/requestedBy"),
                    ("USER", "/confirmation/user"),
                    ("SINCE", "/confirmation/createdAt"),
                ];
                output.list(
                    "calls",
                    &wanted.list("calls", Some(limit)).await?,
                    &columns,
                    "There are no such calls.",
                )?;
            }
            Self::Show { call_id } => {
                let call = workspace.at(["calls", &call_id]).text().await?;
                terminal::print(&if output.json {
                    call
                } else {
                    describe(&without_output(&call)?)
                })?;
            }
            Self::Output { handle } => {
                let part = workspace.at(["outputs", &handle]).get().await?;
                output.show(&part, |part| text(&part["text"]).into())?;
                note_rest(&part["nextHandle"]);
            }
        }
        Ok(Exit::Success)
    }
}

/// A server's output may be JSON that a `Value` cannot hold.
fn without_output(call: &str) -> Result<Value> {
    let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(call)?;
    fields.remove("output");
    Ok(mcp_proto::from_foreign(&serde_json::to_vec(&fields)?)?)
}

/// All that a person needs to decide a call.
pub(super) fn describe(call: &Value) -> String {
    let asked = &call["confirmation"];
    let earlier = &asked["earlier"];
    let warning = earlier.is_object().then(|| {
        let verb = if earlier["state"] == "finished" { "has already run" } else { "may have run" };
        format!("an identical call {verb}: {}", text(&earlier["callId"]))
    });
    let about = terminal::rows([
        ("Call", &call["callId"]),
        ("Tool", &call["tool"]),
        ("Class", &call["class"]),
        ("Its server says", &asked["description"]),
        ("Asked by", &asked["requestedBy"]),
        ("For", &asked["user"]),
        ("State", &asked["state"]),
        ("Decided by", &asked["decidedBy"]),
        ("Expires", &asked["expiresAt"]),
        ("Reason", &call["reason"]),
        ("Questions", &call["inputRequests"]),
        ("Provided for it", &asked["providedArguments"]),
        ("WARNING", &json!(warning)),
    ]);
    format!("{about}\nArguments:\n{}", text(&asked["argumentsText"]))
}

async fn send(to: &Connection, route: Api, body: &impl Serialize) -> Result<Exit> {
    let spinner = terminal::spinner("Calling");
    let answer = route.patient(PATIENCE).exchange(Method::POST, body).await?;
    drop(spinner);
    let fields = Object::parse(&answer)?;
    let field = |name| fields.get::<Value>(name).unwrap_or_default();
    let (reason, id) = (terminal::cell(&field("reason")), terminal::cell(&field("callId")));
    let (exit, message) = match text(&field("status")) {
        "completed" => (Exit::Success, None),
        "refused" if field("requiresConfirmation") == true => {
            let url = terminal::cell(&field("confirmation")["url"]);
            let then = format!("Once they have: mcp-connector calls resume {id}");
            (Exit::Waiting, Some(format!("Held. A person must confirm this call at {url}\n{then}")))
        }
        "refused" => {
            let schema =
                fields.raw("inputSchema").map(|schema| format!("\nInput schema: {schema}"));
            (
                Exit::Refused,
                Some(format!(
                    "Refused ({}): {reason}{}",
                    text(&field("gate")),
                    schema.unwrap_or_default()
                )),
            )
        }
        "inputRequired" => (
            Exit::Waiting,
            Some(format!(
                "The server asks, in round {} of call {id}:\n{:#}",
                field("round"),
                field("inputRequests")
            )),
        ),
        "signInRequired" => {
            (Exit::Waiting, Some(format!("Sign in at {}", terminal::cell(&field("signInUrl")))))
        }
        "outcomeUnknown" => {
            (Exit::OutcomeUnknown, Some(format!("Call {id} may or may not have run: {reason}")))
        }
        _ => (Exit::Failed, Some(format!("Failed: {reason}"))),
    };
    if to.output().json {
        terminal::print(&answer)?;
    } else if let Some(message) = message {
        terminal::note(&message);
    } else {
        let output = fields.text("output").or(fields.raw("output").map(|json| json.get().into()));
        terminal::print(&output.unwrap_or_default())?;
        note_rest(&field("outputHandle"));
        if !items(&field("files")).is_empty() {
            terminal::note("The result also has files; --json includes them.");
        }
    }
    Ok(exit)
}

fn note_rest(handle: &Value) {
    if let Some(handle) = handle.as_str() {
        terminal::note(&format!("There is more: mcp-connector calls output {handle}"));
    }
}
