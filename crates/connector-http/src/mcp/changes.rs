//! Telling a client that its tools, lists or resources have changed.

use axum::response::Response;
use connector_service::{Error, Listener, Update, Workspace};
use mcp_proto::{Change, Object, meta, method, notification};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Exchange, Surface,
    reply::Fault,
    stream::{Event, Outbox, respond},
};
use crate::reply::Reply;

/// What a modern client asks to hear of, or what it is told that it will.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Filter {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    tools_list_changed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    prompts_list_changed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    resources_list_changed: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    resource_subscriptions: Vec<String>,
}

/// The GET stream of a session. `conversation` is the session that policies see.
pub(super) async fn legacy(
    workspace: Workspace,
    surface: Surface,
    session: &str,
    conversation: Option<String>,
) -> Result<Response, Error> {
    let queries = workspace.queries(conversation.or_else(|| Some(session.into())), None)?;
    let mut listener = queries.listen(surface.connector(), true, Some(session)).await?;
    let stream = respond(true, |outbox| async move {
        let _ = outbox.send_async(Event::Comment).await;
        while let Some(update) = listener.next().await {
            let (method, params) = notice(&surface, update);
            let _ = outbox.send_async(Event::Message(notification(method, &params))).await;
        }
        None
    });
    Ok(stream.await)
}

/// `subscriptions/listen`.
pub(super) async fn modern(exchange: Exchange, params: &Object<'_>) -> Response {
    let filter =
        params.raw("notifications").map(|raw| mcp_proto::from_foreign(raw.get().as_bytes()));
    let filter = filter.transpose().map_err(|_| Fault::invalid("notifications is no filter"));
    let opened = async { exchange.listen(filter?.unwrap_or_default()).await }.await;
    match opened {
        Ok((listener, agreed)) => {
            respond(
                true,
                |outbox| async move { Some(exchange.relay(listener, agreed, outbox).await) },
            )
            .await
        }
        Err(fault) => fault.response(Some(&exchange.id)),
    }
}

impl Exchange {
    /// Subscribes to what it can of `filter`, and gives that part back.
    async fn listen(&self, mut filter: Filter) -> Result<(Listener, Filter), Fault> {
        let wants_lists = filter.prompts_list_changed || filter.resources_list_changed;
        let mut listener =
            self.queries()?.listen(self.surface.connector(), wants_lists, None).await?;
        let (asked, resources): (Vec<_>, Vec<_>) = (filter.resource_subscriptions.into_iter())
            .filter_map(|uri| self.surface.split_uri(&uri).ok().map(|split| (uri, split)))
            .unzip();
        let agreed = asked.into_iter().zip(listener.subscribe(&resources).await?);
        filter.resource_subscriptions = agreed.filter(|(_, is)| *is).map(|(uri, _)| uri).collect();
        Ok((listener, filter))
    }

    async fn relay(&self, mut listener: Listener, agreed: Filter, outbox: Outbox) -> Reply {
        // Written out, so that the id keeps its exact text.
        let meta = format!(r#""_meta":{{"{}":{}}}"#, meta::SUBSCRIPTION_ID, self.id.as_json());
        let say = async |(method, params): (&str, Value)| {
            let members = params.as_object().into_iter().flatten();
            let more: String = members.map(|(key, value)| format!(r#","{key}":{value}"#)).collect();
            let json =
                format!(r#"{{"jsonrpc":"2.0","method":"{method}","params":{{{meta}{more}}}}}"#);
            let _ = outbox.send_async(Event::Message(json.into())).await;
        };
        say((method::ACKNOWLEDGED, json!({ "notifications": agreed }))).await;
        while let Some(update) = listener.next().await {
            let is_wanted = match &update {
                Update::Tools => agreed.tools_list_changed,
                Update::Server { change: Change::Prompts, .. } => agreed.prompts_list_changed,
                Update::Server { change: Change::Resources, .. } => agreed.resources_list_changed,
                Update::Server { change: Change::Resource(_), .. } => true,
            };
            if is_wanted {
                say(notice(&self.surface, update)).await;
            }
        }
        let mut reply = self.open_reply();
        reply.raw(r#"{"resultType":"complete","#).raw(&meta).raw("}}");
        reply
    }
}

/// The method and parameters of an update's notification.
fn notice(surface: &Surface, update: Update) -> (&'static str, Value) {
    match update {
        Update::Tools => (method::TOOLS_CHANGED, json!({})),
        Update::Server { connector, change: Change::Resource(uri) } => {
            (method::RESOURCE_UPDATED, json!({ "uri": surface.uri_prefix(&connector) + &uri }))
        }
        Update::Server { change, .. } => (change.method(), json!({})),
    }
}
