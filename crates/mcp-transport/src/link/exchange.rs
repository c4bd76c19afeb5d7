//! One request in flight, on any wire.

use std::sync::{Arc, atomic::Ordering};

use bytes::Bytes;
use futures_util::{StreamExt, stream::BoxStream};
use mcp_proto::{RequestId, ToolReply, method};
use serde_json::json;
use tokio::sync::mpsc;

use super::{Inbound, Link, Outbound, Request, Wire, router::Role, streamable, unsupported};
use crate::ErrorKind;

/// Dropping it before the reply cancels the request.
pub(crate) struct Exchange {
    pub(crate) link: Arc<Link>,
    id: u64,
    outbound: Arc<Outbound>,
    /// Sends the request, and yields whatever comes back the same way.
    direct: Option<BoxStream<'static, Result<Inbound, ErrorKind>>>,
    /// What comes on a stream that requests share.
    routed: Option<mpsc::Receiver<Inbound>>,
    is_cancellable: bool,
    /// On stdio, until the process shows that it has read the request: its bytes, and whether an
    /// earlier attempt may have arrived.
    unconfirmed: Option<(Bytes, bool)>,
}

impl Exchange {
    /// Prepares `request`. The first call of [`Exchange::next`] sends it.
    pub(crate) fn new(
        link: &Arc<Link>,
        request: Request<'_>,
        outbound: &Arc<Outbound>,
    ) -> Result<Self, ErrorKind> {
        let id = link.next_id.fetch_add(1, Ordering::Relaxed);
        let encoded = request.encode(id, link.revision(), &link.settings);
        let role = match request {
            Request::Call(_) => Role::Call,
            Request::Listen(_) => Role::Subscription,
            _ => Role::Other,
        };
        let is_cancellable = !matches!(request, Request::Discover | Request::Initialize(_));
        let unconfirmed = (is_cancellable && matches!(link.wire, Wire::Stdio(_)))
            .then(|| (encoded.body.clone(), outbound.sent.get()));
        let (link, outbound) = (link.clone(), outbound.clone());
        let (direct, is_routed) = if let Wire::Streamable(remote) = &link.wire {
            let post = streamable::post(link.clone(), remote.clone(), encoded, outbound.clone());
            (post, link.is_listening.load(Ordering::Relaxed))
        } else {
            let (link, outbound) = (link.clone(), outbound.clone());
            let send = async move { link.tell(encoded.body, &outbound).await.err().map(Err) };
            (futures_util::stream::once(send).filter_map(std::future::ready).boxed(), true)
        };
        let routed = is_routed.then(|| link.router.register(id, role)).transpose()?;
        Ok(Self { link, id, outbound, direct: Some(direct), routed, is_cancellable, unconfirmed })
    }

    /// The next message for this request. Dropping the future loses nothing.
    pub(crate) async fn next(&mut self) -> Result<Inbound, ErrorKind> {
        let next = loop {
            let direct = match (&mut self.direct, &mut self.routed) {
                (Some(direct), None) => direct.next().await,
                (Some(direct), Some(routed)) => tokio::select! {
                    biased;
                    direct = direct.next() => direct,
                    routed = routed.recv() => break routed.ok_or_else(|| self.link.cause()),
                },
                (None, Some(routed)) => break routed.recv().await.ok_or_else(|| self.link.cause()),
                (None, None) => break Err(self.link.cause()),
            };
            match direct {
                Some(next) => break next,
                None => self.direct = None,
            }
        };
        if matches!(next, Ok(Inbound::Reply { .. }) | Err(_)) {
            (self.direct, self.is_cancellable) = (None, false);
        }
        // A question names no call, so it may have come from another.
        if matches!(next, Ok(Inbound::Reply { .. } | Inbound::Progress { .. })) {
            self.unconfirmed = None;
        }
        next
    }

    /// The reply, for a request that takes no questions.
    pub(crate) async fn reply(mut self) -> Result<ToolReply, ErrorKind> {
        loop {
            match self.next().await? {
                Inbound::Reply { outcome, .. } => return outcome,
                Inbound::Question { id, .. } => self.refuse(&id).await,
                Inbound::Progress { .. } | Inbound::Subscribed { .. } => {}
            }
        }
    }

    /// Resolves when a subscription is over; with none, never.
    pub(crate) async fn ended(subscription: Option<&mut Self>) -> ErrorKind {
        let Some(subscription) = subscription else { return std::future::pending().await };
        loop {
            match subscription.next().await {
                Ok(Inbound::Reply { .. }) => return ErrorKind::subscription_ended(),
                Ok(_) => {}
                Err(error) => return error,
            }
        }
    }

    pub(crate) async fn refuse(&mut self, question: &RequestId) {
        Box::pin(self.link.tell_quietly(unsupported(question), &self.outbound.headers)).await;
    }

    /// While it waits for a person, a call is not taken to be the source of further questions.
    pub(crate) fn set_waiting(&self, is_waiting: bool) {
        self.link.router.set_role(self.id, if is_waiting { Role::Other } else { Role::Call });
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if self.routed.is_some() {
            self.link.router.forget(self.id);
        }
        if let Wire::Stdio(pipes) = &self.link.wire {
            if self.is_cancellable {
                pipes.watchdog.suspect();
            }
            if let Some((request, was_sent)) = &self.unconfirmed
                && pipes.input.withdraw(request)
            {
                return self.outbound.sent.set(*was_sent);
            }
        }
        if !self.is_cancellable || !self.outbound.sent.get() {
            return;
        }
        // On modern HTTP, closing the response is the cancellation.
        let is_implicit = self.link.is_modern() && matches!(self.link.wire, Wire::Streamable(_));
        if !is_implicit {
            let (link, outbound) = (self.link.clone(), self.outbound.clone());
            let notice =
                mcp_proto::notification(method::CANCELLED, &json!({ "requestId": self.id }));
            super::detach(async move { link.tell_quietly(notice, &outbound.headers).await });
        }
    }
}
