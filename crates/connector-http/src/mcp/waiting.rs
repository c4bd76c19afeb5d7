//! A call that needs a person: telling them, and waiting.
//!
//! Nothing that a client sends here decides a held call. An elicitation only carries the link to
//! the console.

use std::time::Duration;

use connector_service::{Answer, CallContext, CallState, Class, Error, Status};
use mcp_proto::{Digest, Progress, method, notification};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    Exchange,
    interrupts::Asker,
    questions::Ticket,
    stream::{Event, Outbox},
};
use crate::{limits::DEFAULT_WAIT_SECONDS, reply::Reply};

const ELICITATION_COMPLETE: &str = "notifications/elicitation/complete";
/// The key of the link among a modern result's `inputRequests`.
pub(super) const LINK_KEY: &str = "console";

pub(super) struct Conversation<'a> {
    pub(super) exchange: &'a Exchange,
    pub(super) outbox: &'a Outbox,
    pub(super) context: CallContext,
    /// The request's fingerprint, if the client is modern and can be asked.
    pub(super) asked: Option<Digest>,
}

/// What a modern client did with the link that it was given.
#[derive(Clone, Copy)]
pub(super) struct Shown {
    pub(super) round: u32,
    pub(super) was_opened: bool,
}

impl Conversation<'_> {
    /// Takes a stored call as far as it can go in this request.
    pub(super) async fn see_through(
        &self,
        mut answer: Answer,
        shown: Option<Shown>,
    ) -> Result<Reply, Error> {
        let Exchange { client, workspace, .. } = self.exchange;
        let seconds = client.wait.unwrap_or(DEFAULT_WAIT_SECONDS);
        let deadline = Instant::now() + Duration::from_secs(seconds.into());
        let mut waited_in = None;
        loop {
            if answer.call.status == Status::InputRequired
                && answer.call.class == Some(Class::Read)
                && let Some(questions) = self.questions_for_client(&answer)
            {
                if client.is_modern {
                    return Ok(self.input_required(&answer, &Value::Object(questions)));
                }
                if waited_in.replace(answer.rounds) == Some(answer.rounds) {
                    break;
                }
                answer = self.ask_in_stream(&answer, questions).await?;
                continue;
            }
            let Some(link) = link(&answer).filter(|_| seconds > 0) else { break };
            if waited_in.replace(answer.rounds) == Some(answer.rounds) {
                break;
            }
            // A host that names a wait has its own way of telling the person.
            let is_told = client.wait.is_some() || workspace.presence().is_attended();
            answer = match shown.filter(|shown| shown.round == answer.rounds) {
                Some(shown) if shown.was_opened => self.wait(&answer, deadline).await?,
                Some(_) => break,
                None if client.elicitation.url && client.is_modern => {
                    let request = json!({ "method": method::ELICIT, "params": link });
                    return Ok(self.input_required(&answer, &json!({ LINK_KEY: request })));
                }
                None if client.elicitation.url => {
                    self.link_in_stream(&answer, link, deadline).await?
                }
                None if is_told => self.wait(&answer, deadline).await?,
                None => break,
            };
        }
        Ok(self.exchange.present(&answer))
    }

    async fn wait(&self, held: &Answer, deadline: Instant) -> Result<Answer, Error> {
        if let (Some(report), Some(confirmation)) =
            (&self.context.progress, &held.call.confirmation)
        {
            let message = Some(format!("Waiting for a person at {}", confirmation.url));
            report(Progress { progress: 0.0, total: None, message });
        } else if self.exchange.client.takes_events {
            self.say(Event::Comment).await;
        }
        let seconds = deadline.saturating_duration_since(Instant::now()).as_secs_f64().ceil();
        self.resume(&held.call.call_id, seconds as u32).await
    }

    /// Sends a legacy client the link, and waits unless its user turns the link down.
    async fn link_in_stream(
        &self,
        held: &Answer,
        mut link: Value,
        deadline: Instant,
    ) -> Result<Answer, Error> {
        let Exchange { endpoint, workspace, client, .. } = self.exchange;
        let id = Ticket::link(held).request_id();
        let session = client.session.as_deref().unwrap_or_default();
        let mut declined = endpoint.interrupts.watch(workspace, session, Asker::Server, id.clone());
        link["elicitationId"] = format!("{}.{}", held.rounds, held.call.call_id).into();
        self.elicit(&id, &link).await;
        let answer = tokio::select! {
            answer = self.wait(held, deadline) => answer?,
            () = declined.raised() => return self.resume(&held.call.call_id, 0).await,
        };
        if answer.rounds != held.rounds || self::link(&answer).is_none() {
            let done = json!({ "elicitationId": link["elicitationId"] });
            self.say(Event::Message(notification(ELICITATION_COMPLETE, &done))).await;
        }
        Ok(answer)
    }

    pub(super) async fn resume(&self, call_id: &str, seconds: u32) -> Result<Answer, Error> {
        self.exchange.workspace.resume(call_id, seconds, self.context.clone()).await
    }

    pub(super) async fn say(&self, event: Event) {
        // It fails only if the client has gone, and then this is about to be dropped.
        let _ = self.outbox.send_async(event).await;
    }
}

/// The elicitation that leads to the console, if that is where the call is waiting.
fn link(answer: &Answer) -> Option<Value> {
    let (call, tool) = (&answer.call, &answer.call.tool);
    let confirmation = call.confirmation.as_ref()?;
    let message = match confirmation.state {
        CallState::Held if call.requires_confirmation => {
            format!("The agent wants to run {tool}. Open this page to see the call and decide.")
        }
        CallState::AwaitingInput if call.class != Some(Class::Read) => {
            format!("The server of {tool} has a question. Open this page to answer it.")
        }
        _ => return None,
    };
    Some(json!({ "mode": "url", "url": confirmation.url, "message": message }))
}
