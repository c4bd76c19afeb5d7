//! A tool call on its way to its reply.

use std::{io, sync::Arc};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use mcp_proto::{RequestId, method};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::{
    Call, Outcome, Reply,
    state::{Chunks, State},
    wire::event,
};

/// The key of the one question in a modern round.
pub(crate) const QUESTION: &str = "question";
/// What a modern client must send back with its answer.
pub(crate) const REQUEST_STATE: &str = "opaque state";

pub(crate) struct Running {
    pub(crate) state: Arc<State>,
    pub(crate) id: RequestId,
    pub(crate) call: Call,
    pub(crate) run: Arc<dyn Fn(&Call) -> Outcome + Send + Sync>,
    pub(crate) progress_token: Option<Value>,
    pub(crate) is_modern: bool,
    pub(crate) is_over: bool,
}

impl Running {
    /// Plain JSON if that is allowed and nothing has to be said before the reply.
    pub(crate) async fn reply(mut self, as_events: bool) -> Reply {
        self.state.note(|record| record.calls.push(self.call.clone()));
        let mut outcome = (self.run)(&self.call);
        if as_events {
            return Reply::events(self.events(outcome));
        }
        loop {
            outcome = match self.conclude(outcome) {
                Ok(Some(message)) => return Reply::json(200, message),
                Ok(None) => return Reply::hangup(),
                Err(Outcome::Later(later)) => later.await,
                Err(outcome) => return Reply::events(self.events(outcome)),
            };
        }
    }

    /// The last message, if `outcome` ends the call; none for a hangup.
    fn conclude(&mut self, outcome: Outcome) -> Result<Option<Vec<u8>>, Outcome> {
        let message = match outcome {
            Outcome::Result(result) => Some(self.id.reply(&result)),
            Outcome::Error(error) => Some(error.reply(Some(&self.id))),
            Outcome::Hangup => None,
            Outcome::Ask(params) if self.is_modern => {
                let result = json!({
                    "resultType": "input_required",
                    "inputRequests": { QUESTION: { "method": method::ELICIT, "params": params } },
                    "requestState": REQUEST_STATE,
                });
                Some(self.id.reply(result.to_string().as_bytes()))
            }
            outcome => return Err(outcome),
        };
        self.is_over = true;
        Ok(message)
    }

    fn events(mut self, outcome: Outcome) -> Chunks {
        match self.conclude(outcome) {
            Ok(Some(message)) => once(event(&message)),
            Ok(None) => stream::iter([Err(io::ErrorKind::ConnectionAborted.into())]).boxed(),
            Err(Outcome::Later(later)) => then(async { self.events(later.await) }),
            Err(Outcome::Progress(progress, next)) => {
                let report = self.progress_token.as_ref().map(|token| {
                    let params = json!({ "progressToken": token, "progress": progress });
                    Ok(event(&mcp_proto::notification(method::PROGRESS, &params)))
                });
                stream::iter(report).chain(self.events(*next)).boxed()
            }
            Err(Outcome::Interrupt(next)) => {
                let (state, id) = (self.state.clone(), self.state.next_number().to_string());
                let rest = self.events(*next);
                state.interrupted.lock().insert(id.clone(), rest);
                once(format!("id: {id}\nretry: 10\ndata:\n\n").into())
            }
            Err(Outcome::Request(method, next)) => {
                self.ask(method, &json!({}), |running, _| running.events(*next))
            }
            Err(Outcome::Ask(params)) => {
                self.ask(method::ELICIT, &params, |mut running, answer| {
                    running.call.answer = Some(answer);
                    let outcome = (running.run)(&running.call);
                    running.events(outcome)
                })
            }
            Err(Outcome::Result(_) | Outcome::Error(_) | Outcome::Hangup) => {
                unreachable!("these conclude the call")
            }
        }
    }

    /// Sends a request of the server's own, and goes on with its result, or null for an error.
    fn ask(
        self,
        method: &str,
        params: &Value,
        go_on: impl FnOnce(Self, Value) -> Chunks + Send + 'static,
    ) -> Chunks {
        let (id, (sender, answer)) = (self.state.next_number(), oneshot::channel());
        self.state.asked.lock().insert(id, sender);
        let request = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        let rest = then(async { go_on(self, answer.await.unwrap_or_default()) });
        once(event(request.to_string().as_bytes())).chain(rest).boxed()
    }
}

impl Drop for Running {
    /// A modern client cancels by closing the response.
    fn drop(&mut self) {
        if self.is_modern && !self.is_over {
            self.state.note(|record| record.cancellations += 1);
        }
    }
}

pub(crate) fn once(chunk: Bytes) -> Chunks {
    stream::iter([Ok(chunk)]).boxed()
}

fn then(chunks: impl Future<Output = Chunks> + Send + 'static) -> Chunks {
    stream::once(chunks).flatten().boxed()
}
