//! The server's side of the HTTP transports: credentials, eras and sessions.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use http::Method;
use mcp_proto::{Message, Revision, RpcError, ToolReply, header, method};
use tokio::sync::mpsc;

use crate::{
    Era, Reply, Request,
    methods::Asked,
    running::once,
    state::{Chunks, Config, State},
    wire::Body,
};

pub(crate) const PATH: &str = "/mcp";
/// Where a client of HTTP+SSE posts. The query is its session.
const MESSAGES: &str = "/messages";

pub(crate) async fn handle(state: &Arc<State>, request: &Request) -> Reply {
    state.note(|record| record.requests.push(request.clone()));
    let config = state.config();
    let scripted = config.script.as_ref().and_then(|script| script(request));
    if let Some(reply) =
        scripted.or_else(|| config.quirks.iter().find_map(|quirk| quirk.preempt(request)))
    {
        return reply;
    }
    let mut reply = route(state, &config, request).await;
    for quirk in &config.quirks {
        reply = quirk.distort(request, reply).await;
    }
    reply
}

async fn route(state: &Arc<State>, config: &Config, request: &Request) -> Reply {
    let token = request.header("authorization").and_then(|value| value.strip_prefix("Bearer "));
    if !config.tokens.is_empty() && !config.tokens.iter().any(|known| Some(&**known) == token) {
        return Reply::status(401).header("www-authenticate", r#"Bearer realm="mcp-testkit""#);
    }
    match (config.era, &request.method, request.uri.path().trim_end_matches('/')) {
        (Era::HttpSse, &Method::GET, PATH) => {
            let session = state.open_session();
            let endpoint = format!("event: endpoint\ndata: {MESSAGES}?{session}\n\n");
            Reply::events(once(endpoint.into()).chain(standing_stream(state, &session)))
        }
        (Era::HttpSse, &Method::POST, MESSAGES) => post_beside_stream(state, config, request).await,
        (Era::HttpSse, _, PATH) => Reply::status(405),
        (_, _, PATH) => streamable(state, config, request).await,
        _ => Reply::new(404, "text/plain", "Not Found"),
    }
}

async fn streamable(state: &Arc<State>, config: &Config, request: &Request) -> Reply {
    let version = request.header(header::PROTOCOL_VERSION).unwrap_or_default();
    let is_modern = version > Revision::LATEST_LEGACY.as_str();
    let session = request.header(header::SESSION_ID);
    let refuse = |status, error: RpcError| Reply::json(status, error.reply(None));
    match (config.era, &request.method, session) {
        (Era::Modern | Era::Both, &Method::POST, _) if is_modern => {
            post(state, config, request, true).await
        }
        (Era::Modern, &Method::POST, _) => {
            refuse(400, RpcError::unsupported_version(version, &[Revision::LATEST]))
        }
        (Era::Modern, ..) => Reply::status(405),
        (_, _, Some(session)) if !state.sessions.lock().contains_key(session) => {
            refuse(404, RpcError::new(-32001, "Session not found"))
        }
        (_, &Method::POST, None) if request.is(method::INITIALIZE) => {
            post(state, config, request, false)
                .await
                .header(header::SESSION_ID, &state.open_session())
        }
        (_, _, None) => refuse(400, RpcError::new(-32000, "Bad Request: no session")),
        (_, &Method::POST, _) => post(state, config, request, false).await,
        (_, &Method::GET, Some(session)) => {
            let last_id = request.header("last-event-id").unwrap_or_default();
            let interrupted = state.interrupted.lock().remove(last_id);
            Reply::events(interrupted.unwrap_or_else(|| standing_stream(state, session)))
        }
        (_, &Method::DELETE, Some(session)) => {
            state.sessions.lock().remove(session);
            Reply::status(204)
        }
        _ => Reply::status(405),
    }
}

/// The stream that lasts as long as `session`.
fn standing_stream(state: &State, session: &str) -> Chunks {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    state.sessions.lock().insert(session.to_owned(), Some(sender));
    stream::poll_fn(move |cx| receiver.poll_recv(cx)).boxed()
}

async fn post_beside_stream(state: &Arc<State>, config: &Config, request: &Request) -> Reply {
    let session = request.uri.query().unwrap_or_default();
    let Some(stream) = state.sessions.lock().get(session).cloned().flatten() else {
        return Reply::new(404, "text/plain", "Could not find session");
    };
    let reply = post(state, config, request, false).await;
    let Body::Chunks(mut chunks) = reply.body else { return reply };
    let stream = stream.downgrade();
    tokio::spawn(async move {
        while let Some(chunk) = chunks.next().await {
            stream.upgrade().map(|stream| stream.send(chunk));
        }
    });
    Reply::new(202, "text/plain", "Accepted")
}

async fn post(state: &Arc<State>, config: &Config, request: &Request, is_modern: bool) -> Reply {
    match Message::parse(&request.body) {
        Ok(Message::Request { id, method, params }) => {
            let (method, params) = (&*method, &params);
            return Asked { state, config, request, id, method, params, is_modern }.answer().await;
        }
        Ok(Message::Notification { method, .. }) => {
            if method == method::CANCELLED {
                state.note(|record| record.cancellations += 1);
            }
        }
        Ok(Message::Response { id, outcome }) => {
            let asker = id.and_then(|id| state.asked.lock().remove(&id.number()?));
            if let (Some(asker), Ok(ToolReply::Complete(result))) = (asker, outcome) {
                let _ = asker.send(serde_json::from_slice(result.json()).unwrap_or_default());
            }
        }
        Err(error) => return Reply::json(400, RpcError::from(error).reply(None)),
    }
    Reply::status(202)
}
