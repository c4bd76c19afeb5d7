//! Telling a client that its tools have changed.

use axum::response::Response;
use connector_service::{Error, Service, Workspace};
use mcp_proto::{Object, meta, method, notification};
use serde_json::json;

use super::{
    Exchange,
    stream::{Event, Outbox, respond},
};

/// The GET stream of a session.
pub(super) async fn legacy(service: Service, workspace: Workspace) -> Response {
    respond(true, |outbox| async move {
        let _ = outbox.send_async(Event::Comment).await;
        let changed = notification(method::TOOLS_CHANGED, &json!({}));
        watch(&service, &workspace, &outbox, Some(changed)).await;
        None
    })
    .await
}

/// `subscriptions/listen`.
pub(super) async fn modern(exchange: Exchange, params: &Object<'_>) -> Response {
    let filter = params.object("notifications").unwrap_or_default();
    let wants_tools = filter.get("toolsListChanged") == Some(true);
    respond(true, |outbox| async move {
        // Written out, so that the id keeps its exact text.
        let meta = format!(r#""_meta":{{"{}":{}}}"#, meta::SUBSCRIPTION_ID, exchange.id.as_json());
        let tagged = |method: &str, more: &str| {
            format!(r#"{{"jsonrpc":"2.0","method":"{method}","params":{{{meta}{more}}}}}"#)
                .into_bytes()
        };
        let agreed = if wants_tools { json!({ "toolsListChanged": true }) } else { json!({}) };
        let acknowledged = tagged(method::ACKNOWLEDGED, &format!(r#","notifications":{agreed}"#));
        let _ = outbox.send_async(Event::Message(acknowledged)).await;
        let changed = wants_tools.then(|| tagged(method::TOOLS_CHANGED, ""));
        watch(&exchange.endpoint.service, &exchange.workspace, &outbox, changed).await;
        let mut reply = exchange.open_reply();
        reply.raw(r#"{"resultType":"complete","#).raw(&meta).raw("}}");
        Some(reply)
    })
    .await
}

/// Sends `changed` at each change, until the service stops or the caller loses its rights.
async fn watch(
    service: &Service,
    workspace: &Workspace,
    outbox: &Outbox,
    changed: Option<Vec<u8>>,
) {
    let mut known = workspace.tools().stamp().await.ok();
    loop {
        tokio::select! {
            () = service.stopping() => return,
            () = workspace.activity() => {}
        }
        let stamp = match async { workspace.refreshed().await?.tools().stamp().await }.await {
            Ok(stamp) => Some(stamp),
            Err(Error::Stale | Error::Store(_)) => continue,
            Err(_) => return,
        };
        if std::mem::replace(&mut known, stamp) != stamp
            && let Some(changed) = &changed
        {
            let _ = outbox.send_async(Event::Message(changed.clone())).await;
        }
    }
}
