//! The only place where a call leaves the process.

use std::sync::Arc;

use mcp_proto::text::clean;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use write_gate::{Effect, Permit, Unrun};

use super::{CallContext, Status, answer::Ending, prepare::Route};
use crate::{
    Workspace,
    connectors::{Link, Seat},
    ports::{Answers, Envelope, Outbound, Reply, Sent, UpstreamError},
};

const MAX_ERROR_CHARS: usize = 4_000;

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
    /// The server asked something. The link is the session that it asked in.
    Asked(Box<Questions>, Arc<Link>),
    /// It may have run.
    Lost,
    /// It provably did not run.
    Unrun(Unrun),
}

/// Room for one call to its connector.
pub(super) fn take_seat(route: &Route) -> Result<Seat, Box<Ending>> {
    let full = |reason| Box::new(Ending::because(Status::Failed, reason).of_tool(route.tool()));
    route.connector.links.seat().map_err(full)
}

impl Workspace {
    pub(super) async fn send(
        &self,
        (permit, _seat): (Permit, Seat),
        sent: &Sent,
        route: &Route,
        envelope: &Envelope,
        answers: Option<&Answers>,
        context: &CallContext,
    ) -> (Fate, Ending) {
        let (links, tool) = (&route.connector.links, route.tool());
        let link = links.get(&*self.service.0.parts.upstream, &self.caller, &route.access);
        let progress = context.progress.clone();
        let span = self.trace_send(context);
        let traced = span.as_ref().map(|span| span.around(envelope));
        let envelope = traced.as_ref().unwrap_or(envelope);
        let outline = tool.definition.outline();
        let outbound =
            Outbound { input_schema: &outline.input_schema, envelope, answers, progress, sent };
        let reply = link.peer.send(permit, outbound).await;
        links.observe(reply.as_ref().err());
        if route.connector.record.spec.auth.is_some()
            && let Some((fate, ending)) = self.meet_challenge(route, envelope, &reply).await
        {
            return (fate, ending.of_tool(tool));
        }
        let (fate, ending) = match reply {
            Ok(Reply::Complete(result)) => {
                let status = if result.is_error() { Status::Failed } else { Status::Completed };
                (Fate::Answered, Ending { result: Some(result), ..Ending::new(status, None) })
            }
            Ok(Reply::InputRequired { questions, held_open }) => {
                let questions = Questions {
                    requests: to_raw_value(&questions.input_requests).expect("a map serialises"),
                    request_state: questions.request_state,
                    open_on: held_open.then(|| self.service.0.replica.to_string()),
                };
                (Fate::Asked(Box::new(questions), link), Ending::new(Status::InputRequired, None))
            }
            Err(UpstreamError::NotSent { message: cause, .. }) => {
                (Fate::Unrun(Unrun::NotSent), Ending::because(Status::Failed, cause))
            }
            Err(UpstreamError::Unauthorized { message, .. }) => {
                (Fate::Unrun(Unrun::Unauthorized), Ending::because(Status::Failed, message))
            }
            Err(UpstreamError::Answered { message: error, .. }) => {
                (Fate::Answered, Ending::new(Status::Failed, Some(clean(&error, MAX_ERROR_CHARS))))
            }
            Err(UpstreamError::Unanswered { message: cause, .. }) => {
                (Fate::Lost, lost(tool.effect(), &cause))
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
