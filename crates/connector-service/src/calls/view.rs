//! A stored call, as each viewer may see it.

use std::sync::Arc;

use jiff::Timestamp;
use mcp_proto::{Arguments, text::reveal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use write_gate::{Effect, Gate, Refusal, State};

use super::{Answer, Status, answer::Ending, send::lost, stored::StoredCall};
use crate::{Right, Workspace};

/// What is needed to put a call to a person.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConfirmationView {
    /// Where it stands.
    pub state: State,
    /// The console page where a signed-in member decides it.
    pub url: String,
    /// The tool's description, in its server's words.
    pub description: String,
    /// The key or member that asks.
    pub requested_by: Arc<str>,
    /// The user that it asks for.
    pub user: Option<Arc<str>>,
    /// The conversation.
    pub session_id: Option<String>,
    /// The arguments. For anyone but an agent, the provided ones are included.
    pub arguments: Arguments,
    /// The same as JSON text, with invisible characters spelled out. Show this to a person.
    pub arguments_text: String,
    /// The names of the provided arguments in `arguments`.
    pub provided_arguments: Vec<String>,
    /// False if provided arguments are left out: read the call with an approver's key to show it.
    pub is_complete: bool,
    /// The answers that the next round will carry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_responses: Option<Arguments>,
    /// An identical call that has already run, or may have.
    pub earlier: Option<Earlier>,
    /// Who decided it.
    pub decided_by: Option<Arc<str>>,
    /// When it was first made.
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    /// When it lapses, if it is open.
    #[schemars(with = "Option<String>")]
    pub expires_at: Option<Timestamp>,
}

/// An identical call that reached its server.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Earlier {
    /// Its id.
    pub call_id: Arc<str>,
    /// `finished` if it ran; with any other state, it may have.
    pub state: State,
    /// When it was made.
    #[schemars(with = "String")]
    pub created_at: Timestamp,
}

impl Earlier {
    /// `prior` if it reached its server, or else the last call before it that did.
    pub(super) fn of(prior: &StoredCall, now: Timestamp) -> Option<Self> {
        if !prior.is_paid {
            return prior.earlier.clone();
        }
        let state = prior.confirmation.state(now);
        Some(Self { call_id: prior.id.clone(), state, created_at: prior.created })
    }
}

impl StoredCall {
    /// The answer that its state amounts to.
    pub(super) fn standing(&self, with_result: bool) -> Ending {
        let refused = |reason: &str| match self.open_on() {
            // Its server was left mid-request, and may have gone on without the answers.
            Some(_) if self.effect() == Effect::Write && !self.state().is_open() => {
                lost(Effect::Write, reason)
            }
            _ => Refusal::new(Gate::Confirmation, reason).into(),
        };
        self.named(match (self.state(), &self.ended) {
            (_, Some(ended)) => ended.ending(with_result),
            (State::Held, _) => Refusal::unconfirmed(&self.tool).into(),
            (State::Approved, _) => {
                refused("it is approved, and runs when its caller resumes or repeats it")
            }
            (State::AwaitingInput, _) => Ending::new(Status::InputRequired, None),
            (State::Denied, _) => {
                match self.denial.as_ref().and_then(|denial| denial.reason.as_ref()) {
                    Some(reason) => refused(&format!("a person denied this call: {reason}")),
                    None => refused("a person denied this call"),
                }
            }
            (State::Expired, _) => refused("the call expired before it could go on; make it again"),
            (State::Voided, _) => refused(
                "its connector, credential or tool changed while the call was held; make it again",
            ),
            (State::Running | State::Finished | State::OutcomeUnknown, _) => {
                Ending::because(Status::OutcomeUnknown, "it has been sent and not yet answered")
            }
        })
    }
}

impl Workspace {
    /// A stored call for the caller: as `ending` says, or else as it stands.
    pub(super) async fn present(&self, call: &StoredCall, ending: Option<Ending>) -> Answer {
        let with_result = call.is_from(&self.caller)
            || call.caller().user().is_none_or(|user| self.caller.user() == Some(user));
        let mut answer = self.describe(call, ending.unwrap_or_else(|| call.standing(with_result)));
        self.cap(&mut answer, self.tools().max_output_bytes(call.names().0)).await;
        answer
    }

    pub(super) fn describe(&self, call: &StoredCall, ending: Ending) -> Answer {
        let mut answer = call.named(ending).into_answer(call.id.clone(), &call.tool);
        answer.rounds = call.rounds;
        if call.state() == State::AwaitingInput {
            answer.call.round = Some(call.rounds);
            answer.call.input_requests =
                call.questions.as_ref().map(|asked| asked.requests.clone());
        }
        // A key that makes a call is acting as the agent, whatever its role.
        let is_agent =
            !self.caller.role().may(Right::Observe) || self.caller.shares_key_with(call.caller());
        let mut arguments = call.own.clone();
        let provided = call.provided.iter().filter(|_| !is_agent).map(|(name, value)| {
            arguments.insert(name.into(), value.clone());
            name.to_owned()
        });
        let provided_arguments: Vec<_> = provided.collect();
        answer.call.confirmation = Some(Box::new(ConfirmationView {
            state: call.state(),
            url: self.approval_url(&call.id),
            description: call.description.clone(),
            requested_by: call.caller().label().clone(),
            user: call.caller().user().cloned(),
            session_id: call.session.id.clone(),
            arguments_text: reveal(&arguments.to_string()).into_owned(),
            is_complete: provided_arguments.len() == call.provided.iter().count(),
            input_responses: call
                .answers
                .as_ref()
                .filter(|_| !is_agent && call.state() == State::Held)
                .map(|answers| answers.input_responses.clone()),
            earlier: call.earlier.clone(),
            decided_by: call.deciders.first().map(|decider| decider.0.person().clone()),
            created_at: call.created,
            expires_at: call.confirmation.deadline(),
            arguments,
            provided_arguments,
        }));
        answer
    }

    pub(super) fn approval_url(&self, call_id: &str) -> String {
        let id: String = url::form_urlencoded::byte_serialize(call_id.as_bytes()).collect();
        let base = &self.service.config().public_url;
        format!("{base}/console/{}/calls/{}", self.name(), id.replace('+', "%20"))
    }
}
