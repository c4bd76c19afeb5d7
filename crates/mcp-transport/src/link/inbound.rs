//! What a server sends, reduced to what a client acts on.

use std::collections::VecDeque;

use bytes::Bytes;
use mcp_proto::{
    Message, MessageError, Object, Progress, RequestId, RpcError, ToolReply, meta, method,
};
use serde_json::{Value, value::RawValue};

/// A message for one request in flight.
pub(crate) enum Inbound {
    Reply {
        id: Option<u64>,
        outcome: Result<ToolReply, RpcError>,
    },
    Progress {
        token: Option<u64>,
        progress: Progress,
    },
    /// A legacy server's `elicitation/create`.
    Question {
        id: RequestId,
        params: Value,
    },
    /// `subscriptions/listen` is in force.
    Subscribed,
}

/// Any message.
pub(super) enum Received {
    ForRequest(Inbound),
    /// A request that the link answers by itself, with these bytes.
    Answerable(Vec<u8>),
    ToolsChanged,
}

/// Adds the messages in `bytes` to `queue`. Only revision 2025-03-26 has more than one.
pub(super) fn decode(bytes: &Bytes, queue: &mut VecDeque<Received>) -> Result<(), MessageError> {
    match Message::parse(bytes) {
        Err(MessageError::Batch) => {
            for item in serde_json::from_slice::<Vec<&RawValue>>(bytes)? {
                queue.extend(reduce(Message::parse(&bytes.slice_ref(item.get().as_bytes()))?));
            }
        }
        message => queue.extend(reduce(message?)),
    }
    Ok(())
}

fn reduce(message: Message<'_>) -> Option<Received> {
    let inbound = match message {
        Message::Response { id, outcome } => {
            Inbound::Reply { id: id.and_then(|id| id.number()), outcome }
        }
        Message::Request { id, method, params } => match &*method {
            method::ELICIT => Inbound::Question { id, params: params.to_value() },
            method::PING => return Some(Received::Answerable(id.reply(b"{}"))),
            _ => return Some(Received::Answerable(unsupported(&id))),
        },
        Message::Notification { method, params } => match &*method {
            method::PROGRESS => progress(&params)?,
            method::ACKNOWLEDGED => Inbound::Subscribed,
            method::TOOLS_CHANGED => return Some(Received::ToolsChanged),
            _ => return None,
        },
    };
    Some(Received::ForRequest(inbound))
}

fn progress(params: &Object<'_>) -> Option<Inbound> {
    let token = params.raw(meta::PROGRESS_TOKEN).and_then(RequestId::from_raw);
    let (total, message) = (params.get("total"), params.get("message"));
    let progress = Progress { progress: params.get("progress")?, total, message };
    Some(Inbound::Progress { token: token.and_then(|token| token.number()), progress })
}

/// The refusal of a server's request.
pub(super) fn unsupported(id: &RequestId) -> Vec<u8> {
    RpcError::new(RpcError::METHOD_NOT_FOUND, "this client cannot answer that here").reply(Some(id))
}
