//! The only place where a call leaves the process.

use std::sync::Arc;

use connector_registry::{ConcurrencyPermit, Outcome, Outgoing, Session};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use write_gate::{Effect, Permit, Unrun};

use super::{CallContext, Status, answer::Ending, prepare::Route};
use crate::{
    Workspace,
    ports::{Answers, Envelope, Sent},
};

/// What a server has asked.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Questions {
    pub(super) requests: Box<RawValue>,
    pub(super) request_state: Option<String>,
    /// The replica on which the request is still open, if it is.
    pub(super) open_on: Option<String>,
}

/// What is known of a call after sending it.
pub(super) enum Fate {
    /// The server answered.
    Answered,
    /// The server asked something. It comes with the session that it asked in.
    Asked(Box<Questions>, Arc<Session>),
    /// It may have run.
    Lost,
    /// It provably did not run.
    Unrun(Unrun),
}

/// Room for one call to its connector.
pub(super) fn take_seat(route: &Route) -> Result<ConcurrencyPermit, Box<Ending>> {
    let full = |reason| Box::new(Ending::because(Status::Failed, reason).of_tool(route.tool()));
    route.acquire().map_err(|busy| full(busy.to_string()))
}

impl Workspace {
    pub(super) async fn send(
        &self,
        (permit, place): (Permit, ConcurrencyPermit),
        sent: &Sent,
        route: &Route,
        envelope: &Envelope,
        answers: Option<&Answers>,
        context: &CallContext,
    ) -> (Fate, Ending) {
        let (tool, progress) = (route.tool(), context.progress.clone());
        let span = self.trace_send(context);
        let traced = span.as_ref().map(|span| span.around(envelope));
        let envelope = traced.as_ref().unwrap_or(envelope);
        let outgoing = Outgoing { envelope, answers, progress, sent };
        let turned_down = |reached_tool: bool, mut ending: Ending| {
            if reached_tool && tool.effect() == Effect::Write {
                ending.is_retried = false;
                let advice = ", as a new call: this one reached the tool, and is not sent twice";
                ending.reason.iter_mut().for_each(|reason| reason.push_str(advice));
            }
            (if reached_tool { Fate::Answered } else { Fate::Unrun(Unrun::Unauthorized) }, ending)
        };
        let (fate, ending) = match route.send(permit, place, outgoing).await {
            Outcome::Answered(result) => {
                let status = if result.is_error() { Status::Failed } else { Status::Completed };
                (Fate::Answered, Ending { result: Some(result), ..Ending::new(status, None) })
            }
            Outcome::AnsweredWithError(error) => {
                (Fate::Answered, Ending::new(Status::Failed, Some(error)))
            }
            Outcome::Asked { questions, held_open, session } => {
                let questions = Questions {
                    requests: to_raw_value(&questions.input_requests).expect("a map serialises"),
                    request_state: questions.request_state,
                    open_on: held_open.then(|| self.service.0.replica.to_string()),
                };
                (
                    Fate::Asked(Box::new(questions), session),
                    Ending::new(Status::InputRequired, None),
                )
            }
            Outcome::NotSent { proof, cause } => {
                (Fate::Unrun(proof), Ending::because(Status::Failed, cause))
            }
            Outcome::Unanswered(cause) => (Fate::Lost, lost(tool.effect(), &cause)),
            Outcome::TokenRenewed { reached_tool } => {
                let ending =
                    Ending::because(Status::Failed, "the server needed a new token; call again");
                turned_down(reached_tool, Ending { is_retried: true, ..ending })
            }
            Outcome::NoCredential { cause, reached_tool } => {
                turned_down(reached_tool, cause.into())
            }
        };
        if let Some(span) = span {
            span.sent(&tool.qualified, ending.status);
        }
        (fate, ending.of_tool(tool))
    }
}

/// A call that was sent and not answered. Only a write leaves anything in doubt.
pub(super) fn lost(effect: Effect, cause: &str) -> Ending {
    match effect {
        Effect::Read => Ending::because(Status::Failed, cause),
        Effect::Write => Ending::because(
            Status::OutcomeUnknown,
            format!("{cause}; the call may have run, and will not be sent again"),
        ),
    }
}
