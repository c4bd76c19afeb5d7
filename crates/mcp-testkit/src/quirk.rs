//! The ways in which real servers stray from the specification.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::Method;
use mcp_proto::{RpcError, header, method};
use serde_json::{Value, json};

use crate::{Reply, Request, routes::PATH, wire::Body};

const WEB_PAGE: &str = "<!doctype html><title>Welcome</title>";

/// Something that real servers do. Those that rewrite a reply's JSON need plain JSON replies.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Quirk {
    /// `server/discover` goes wrong like this. Any answer names a session that does not exist.
    Probe(Fault),
    /// Every request goes wrong like this.
    Always(Fault),
    /// The optional GET stream goes wrong like this.
    GetStream(Fault),
    /// A notification gets this status and a text body.
    NotificationStatus(u16),
    /// An unknown session gets 400 in place of 404.
    ExpiredSessionIs400,
    /// Media types come with capitals and parameters, and ours get 415 if they have any.
    OddMediaTypes,
    /// A request without `User-Agent` gets 403.
    NeedsUserAgent,
    /// The path without a slash at its end is redirected, with this status, to this scheme.
    TrailingSlash(u16, &'static str),
    /// Replies come as events with this line ending, a byte at a time, with a BOM, comments, an
    /// empty first event and data over many lines, on a stream that is left open.
    RaggedEvents(&'static str),
    /// The stream of HTTP+SSE has pings and no endpoint.
    PingsWithoutEndpoint,
    /// Replies are compressed, unasked, with `gzip` or `br`.
    #[cfg(feature = "compression")]
    Compressed(&'static str),
    /// Replies have this id, or none.
    ReplyId(Option<Value>),
    /// The last page of tools has this `nextCursor`.
    LastCursor(Value),
}

/// A way for one request to go wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// No answer.
    Silence,
    /// A dropped connection.
    Hangup,
    /// This status with plain text.
    Text(u16),
    /// This status with a web page.
    Html(u16),
    /// 200 with JSON that is not JSON-RPC.
    OtherJson,
    /// 200 with the error -32601.
    MethodNotFound,
    /// 200 with a body of this media type that never ends.
    Flood(&'static str),
}

impl Fault {
    /// The reply that shows it.
    pub fn reply(self) -> Reply {
        match self {
            Self::Silence => Reply::silence(),
            Self::Hangup => Reply::hangup(),
            Self::Text(status) => Reply::new(status, "text/plain", "no"),
            Self::Html(status) => Reply::new(status, "text/html; charset=utf-8", WEB_PAGE),
            Self::OtherJson => Reply::json(200, r#"{"status":"ok"}"#),
            Self::MethodNotFound => {
                Reply::json(200, RpcError::new(RpcError::METHOD_NOT_FOUND, "no").reply(None))
            }
            Self::Flood(media_type) => {
                Reply::stream(media_type, stream::repeat(Bytes::from(vec![b'x'; 1 << 16])).map(Ok))
            }
        }
    }
}

impl Quirk {
    /// The reply that comes in place of the server's own.
    pub(crate) fn preempt(&self, request: &Request) -> Option<Reply> {
        let is_get = request.method == Method::GET;
        Some(match self {
            Self::Probe(fault) if request.is(method::DISCOVER) => {
                fault.reply().header(header::SESSION_ID, "from-the-probe")
            }
            Self::Always(fault) => fault.reply(),
            Self::GetStream(fault) if is_get => fault.reply(),
            Self::OddMediaTypes if request.header("content-type")?.contains(';') => {
                Reply::status(415)
            }
            Self::NeedsUserAgent if request.header("user-agent").is_none() => {
                Fault::Html(403).reply()
            }
            Self::TrailingSlash(status, scheme) if request.uri.path() == PATH => {
                let host =
                    request.header("host").or(request.uri.authority().map(|it| it.as_str()))?;
                Reply::status(*status).header("location", &format!("{scheme}://{host}{PATH}/"))
            }
            Self::PingsWithoutEndpoint if is_get => {
                let ping = |()| tokio::time::sleep(Duration::from_millis(10));
                Reply::events(stream::repeat(()).then(ping).map(|()| Ok(": ping\n\n".into())))
            }
            _ => return None,
        })
    }

    /// What becomes of the server's own reply.
    #[cfg_attr(
        not(feature = "compression"),
        expect(unused_variables, reason = "only compression reads the request")
    )]
    pub(crate) async fn distort(&self, request: &Request, mut reply: Reply) -> Reply {
        match (self, reply.status.as_u16(), &reply.body) {
            (Self::NotificationStatus(204), 202, _) => Reply::status(204),
            (Self::NotificationStatus(status), 202, _) => Reply::new(*status, "text/plain", "OK"),
            (Self::ExpiredSessionIs400, 404, _) => {
                Reply { status: http::StatusCode::BAD_REQUEST, ..reply }
            }
            (Self::OddMediaTypes, 200, Body::Whole(_)) => {
                reply.header("content-type", "Application/JSON ;Charset=UTF-8")
            }
            (Self::OddMediaTypes, 200, _) => {
                reply.header("content-type", "TEXT/Event-Stream; charset=utf-8")
            }
            (Self::RaggedEvents(line_end), 200, Body::Whole(json)) => {
                let bytes = ragged(json, line_end).into_bytes().into_iter();
                let chunks = stream::iter(bytes).map(|byte| Ok(vec![byte].into()));
                reply.body = Body::Chunks(chunks.chain(stream::pending()).boxed());
                reply.header("content-type", "text/event-stream")
            }
            #[cfg(feature = "compression")]
            (Self::Compressed(encoding), 200, _) if request.method == Method::POST => {
                let compressed = crate::compression::compress(reply.body, encoding).await;
                reply.body = Body::Whole(compressed.unwrap_or_default());
                reply.header("content-encoding", encoding)
            }
            (Self::ReplyId(id), 200, _) => rewrite(reply, |message| match id {
                Some(id) => message["id"] = id.clone(),
                None => message
                    .as_object_mut()
                    .into_iter()
                    .for_each(|all| all.retain(|key, _| key != "id")),
            }),
            (Self::LastCursor(cursor), 200, _) => rewrite(reply, |message| {
                if message["result"]["tools"].is_array()
                    && message["result"]["nextCursor"].is_null()
                {
                    message["result"]["nextCursor"] = cursor.clone();
                }
            }),
            _ => reply,
        }
    }
}

fn ragged(json: &[u8], line_end: &str) -> String {
    let message: Value = serde_json::from_slice(json).unwrap_or_default();
    let data: String =
        format!("{message:#}").lines().map(|line| format!("data:{line}\n")).collect();
    let log = json!({ "jsonrpc": "2.0", "method": "notifications/message", "params": {} });
    format!("\u{feff}data:\n\n: hello\nevent: ping\ndata: 1\n\ndata: {log}\n\n{data}: bye\n\n")
        .replace('\n', line_end)
}

fn rewrite(mut reply: Reply, change: impl FnOnce(&mut Value)) -> Reply {
    if let Body::Whole(json) = &mut reply.body
        && let Ok(mut message) = serde_json::from_slice(json)
    {
        change(&mut message);
        *json = message.to_string().into();
    }
    reply
}
