//! The two ways to greet a server: `server/discover` and `initialize`.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::FutureExt;
use mcp_proto::{Capabilities, Redactor, Revision, RpcError, ToolReply, meta, method};
use serde_json::{Value, json};

use crate::{
    ErrorKind, HttpError, ServerInfo,
    link::{Exchange, Link, Outbound, Request},
    secrets::{redact_text, redact_value},
};

/// A link whose server has been greeted.
#[derive(Clone)]
pub(super) struct Session {
    pub(super) link: Arc<Link>,
    pub(super) server: Arc<ServerInfo>,
}

impl Session {
    pub(super) fn server_info(&self, redactor: &Redactor) -> ServerInfo {
        let mut server = ServerInfo::clone(&self.server);
        for text in [&mut server.name, &mut server.version, &mut server.instructions] {
            redact_text(text, redactor);
        }
        server.extra.values_mut().for_each(|value| redact_value(value, redactor));
        server
    }
}

/// As an `async fn`, it would keep room for `work` twice.
pub(super) fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, ErrorKind>>,
) -> impl Future<Output = Result<T, ErrorKind>> {
    let late = move |_| Err(HttpError::Timeout(limit).into());
    tokio::time::timeout(limit, work).map(move |outcome| outcome.unwrap_or_else(late))
}

/// The result of a request that cannot ask for input.
pub(super) fn complete(reply: ToolReply) -> Result<Bytes, ErrorKind> {
    match reply {
        ToolReply::Complete(result) => Ok(result.json().clone()),
        ToolReply::InputRequired(_) => {
            Err(ErrorKind::malformed("it asks for input outside a call"))
        }
    }
}

pub(super) async fn discover(
    link: &Arc<Link>,
    outbound: &Arc<Outbound>,
) -> Result<Session, ErrorKind> {
    link.set_revision(Some(Revision::LATEST));
    let mut result = ask(link, Request::Discover, outbound).await;
    if result.as_ref().err().and_then(best_offered) == Some(Revision::LATEST) {
        result = ask(link, Request::Discover, outbound).await;
    }
    let result = result.map_err(|error| match error.rpc() {
        Some(rpc)
            if rpc.code == RpcError::UNSUPPORTED_VERSION && best_offered(&error).is_none() =>
        {
            ErrorKind::Revision(rpc.data["supported"].to_string())
        }
        _ => error,
    })?;
    let offered = &result["supportedVersions"];
    match best(offered) {
        Some(revision) if revision.is_modern() => {
            let identity = result["_meta"].get(meta::SERVER_INFO).unwrap_or(&result["serverInfo"]);
            Ok(session(link, revision, identity, &result))
        }
        None if offered.is_array() => Err(ErrorKind::Revision(offered.to_string())),
        _ => Err(ErrorKind::malformed("its answer to server/discover offers no modern revision")),
    }
}

pub(super) async fn initialize(
    link: &Arc<Link>,
    proposed: Revision,
    outbound: &Arc<Outbound>,
) -> Result<Session, ErrorKind> {
    link.set_revision(None);
    let result = ask(link, Request::Initialize(proposed), outbound).await?;
    let revision = match result["protocolVersion"].as_str() {
        // The first SDKs called revision 2024-11-05 by its draft's date.
        Some("2024-10-07") => Revision::V2024_11_05,
        Some(date) => Revision::parse(date).ok_or_else(|| ErrorKind::Revision(date.into()))?,
        None => return Err(ErrorKind::malformed("its answer to initialize names no revision")),
    };
    let session = session(link, revision, &result["serverInfo"], &result);
    let initialized = mcp_proto::notification(method::INITIALIZED, &json!({}));
    match link.tell(initialized.into(), outbound).await {
        // Some servers agree to any revision, behind a layer that knows only older ones.
        Err(error) if error.status().is_some() && blames_revision(&error) => Err(error),
        // Small servers reject every method that they do not use, and work all the same.
        Ok(()) | Err(ErrorKind::Rpc { .. }) => Ok(session),
        Err(error) => Err(error),
    }
}

async fn ask(
    link: &Arc<Link>,
    request: Request<'_>,
    outbound: &Arc<Outbound>,
) -> Result<Value, ErrorKind> {
    let result = complete(Exchange::new(link, request, outbound)?.reply().await?)?;
    mcp_proto::from_foreign(&result).map_err(ErrorKind::malformed)
}

fn session(link: &Arc<Link>, revision: Revision, identity: &Value, result: &Value) -> Session {
    link.set_revision(Some(revision));
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let mut extra = identity.as_object().cloned().unwrap_or_default();
    extra.retain(|key, _| key != "name" && key != "version");
    let server = ServerInfo {
        revision,
        transport: link.transport(),
        name: text(&identity["name"]),
        version: text(&identity["version"]),
        instructions: text(&result["instructions"]),
        announces_changes: result["capabilities"]["tools"]["listChanged"] == true,
        capabilities: Capabilities::parse(&result["capabilities"]),
        extra,
    };
    Session { link: link.clone(), server: server.into() }
}

/// The revision to propose next, if `error` could be a refusal of `proposed`.
///
/// A server should answer with a revision that it knows. Many refuse with a bare 400 instead.
pub(super) fn older_revision(error: &ErrorKind, proposed: Revision) -> Option<Revision> {
    if let Some(offered) = best_offered(error) {
        return (offered < proposed).then_some(offered);
    }
    let is_refusal = blames_revision(error)
        || error.status().is_some_and(|status| status == 400)
        || error.rpc().is_some_and(|rpc| rpc.code == RpcError::INVALID_PARAMS);
    Revision::ALL.into_iter().find(|revision| is_refusal && *revision < proposed)
}

fn blames_revision(error: &ErrorKind) -> bool {
    let (ErrorKind::Rpc { error: RpcError { message: words, .. }, .. }
    | ErrorKind::Status { detail: words, .. }) = error
    else {
        return false;
    };
    let words = words.to_ascii_lowercase();
    words.contains("protocol") && words.contains("version")
}

/// The newest known revision among those that an error says are supported.
pub(super) fn best_offered(error: &ErrorKind) -> Option<Revision> {
    best(&error.rpc()?.data["supported"])
}

fn best(dates: &Value) -> Option<Revision> {
    dates.as_array()?.iter().filter_map(|date| Revision::parse(date.as_str()?)).max()
}
