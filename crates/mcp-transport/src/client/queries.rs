//! Resources, prompts and completions, and notice of changes to them.

use std::sync::Arc;

use futures_util::{Stream, stream};
use http::HeaderMap;
use mcp_proto::{Arguments, Change, Query, Sent, ToolReply, Topic};
use tokio::sync::broadcast::error::RecvError;

use super::{Client, Purpose, Session};
use crate::{
    Error, Resend,
    link::{Exchange, Outbound, Request},
    secrets::redact_reply,
};

/// One round of a query. Start from [`QueryRound::new`] and set what else applies.
#[derive(Clone, Copy)]
pub struct QueryRound<'a> {
    /// The query.
    pub query: &'a Query,
    /// Extra HTTP headers, for this request and any handshake that it causes.
    pub headers: &'a HeaderMap,
    /// The answers to the last round's questions, each under its question's key.
    pub input_responses: Option<&'a Arguments>,
    /// The state that came with those questions.
    pub request_state: Option<&'a str>,
    /// The W3C trace context to pass on.
    pub traceparent: Option<&'a str>,
}

impl<'a> QueryRound<'a> {
    /// The first round.
    pub fn new(query: &'a Query, headers: &'a HeaderMap) -> Self {
        Self { query, headers, input_responses: None, request_state: None, traceparent: None }
    }
}

impl Client {
    /// Makes one round of a query, which may be sent again. The result is the server's bytes.
    ///
    /// Only a modern server can ask questions here; a legacy one's are refused. To subscribe, use
    /// [`Client::subscribe`].
    pub async fn query(&self, round: QueryRound<'_>) -> Result<ToolReply, Error> {
        let (round, limit) = (&round, self.sessions.settings.timeouts.call);
        let ask = |outbound: Arc<Outbound>| async move {
            let outbound = &outbound;
            let attempt = |session: Session| async move {
                Exchange::new(&session.link, Request::Query(round), outbound)?.reply().await
            };
            let reply = self.sessions.with(Resend::Allowed, outbound, attempt).await?;
            redact_reply(reply, &self.secrets.for_answers(&outbound.headers))
        };
        self.run(round.headers, Purpose::default(), limit, &Sent::default(), ask).await
    }

    /// Subscribes to `topic` until the stream is dropped. The stream keeps the session open, and
    /// ends if the server ends either: subscribe again then.
    ///
    /// Subscribers to one topic share one subscription at the server.
    pub async fn subscribe(
        &self,
        topic: &Topic,
        headers: &HeaderMap,
    ) -> Result<impl Stream<Item = Change> + Send + use<>, Error> {
        let open = |outbound: Arc<Outbound>| async move {
            let outbound = &outbound;
            let attempt =
                |session: Session| async move { session.link.subscribe(topic, outbound).await };
            let changes = self.sessions.with(Resend::Allowed, outbound, attempt).await?;
            Ok((changes, self.secrets.for_answers(&outbound.headers)))
        };
        let limit = self.sessions.settings.timeouts.call;
        let opened = self.run(headers, Purpose::default(), limit, &Sent::default(), open).await?;
        Ok(stream::unfold(opened, |(mut changes, redactor)| async {
            let change = loop {
                match changes.recv().await {
                    Ok(Change::Resource(uri)) => {
                        break Change::Resource(redactor.text(&uri).into());
                    }
                    Ok(change) => break change,
                    // The latest are kept, and a notice says no more than "look again".
                    Err(RecvError::Lagged(_)) => {}
                    Err(RecvError::Closed) => return None,
                }
            };
            Some((change, (changes, redactor)))
        }))
    }
}
