//! Webhooks. The same handlers serve a workspace's and the operator's.

use aide::{
    OperationInput,
    axum::routing::{delete_with, post_with},
    transform::TransformOperation,
};
use axum::{
    Json,
    extract::{FromRequestParts, RawPathParams},
    response::NoContent,
};
use connector_service::{
    Attempt, IssuedWebhook, NewWebhook, Page, Paging, Service, WebhookView, Webhooks,
};
use connector_web::Problem;
use http::request::Parts;

use super::{
    Result, Routes,
    extract::{Body, Query},
    reply::{Created, WithStatus, page},
    within,
};
use crate::auth::authenticate;

page!(WebhookList, webhooks: WebhookView);

/// The webhooks that a path is about, and the id that it names, if any.
struct Addressed {
    webhooks: Webhooks,
    id: String,
}

impl FromRequestParts<Service> for Addressed {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> Result<Self> {
        let caller = authenticate(service, &parts.headers).await?;
        let path = RawPathParams::from_request_parts(parts, service).await;
        let path = path.map_err(Problem::bad_request)?;
        let named =
            |wanted| path.iter().find_map(|(name, value)| (name == wanted).then_some(value));
        let webhooks = match named("workspace") {
            Some(name) => service.workspace(caller, name).await?.webhooks()?,
            None => service.webhooks(&caller)?,
        };
        Ok(Self { webhooks, id: named("webhook").unwrap_or_default().to_owned() })
    }
}

impl OperationInput for Addressed {}

pub(super) fn routes() -> Routes {
    under(&within("/webhooks"), "Webhook", "this workspace").merge(under(
        "/v1/webhooks",
        "GlobalWebhook",
        "every workspace",
    ))
}

fn under(path: &str, noun: &str, reach: &str) -> Routes {
    fn doc(id: String, summary: &str) -> impl FnOnce(TransformOperation) -> TransformOperation {
        move |operation| operation.id(&id).summary(summary)
    }
    let adding = format!("Add a webhook for the events of {reach}; its secret is shown once");
    let rotating = "Give a webhook a new secret; the old one also signs for a day";
    Routes::new()
        .api_route(
            path,
            post_with(add, doc(format!("add{noun}"), &adding))
                .get_with(list, doc(format!("list{noun}s"), "List webhooks")),
        )
        .api_route(
            &format!("{path}/{{webhook}}"),
            delete_with(remove, doc(format!("remove{noun}"), "Remove a webhook")),
        )
        .api_route(
            &format!("{path}/{{webhook}}/rotate"),
            post_with(rotate, doc(format!("rotate{noun}Secret"), rotating)),
        )
        .api_route(
            &format!("{path}/{{webhook}}/test"),
            post_with(test, doc(format!("test{noun}"), "Post a test event to a webhook")),
        )
}

async fn add(of: Addressed, Body(new): Body<NewWebhook>) -> Result<Created<IssuedWebhook>> {
    Ok(WithStatus(of.webhooks.add(new).await?))
}

async fn list(of: Addressed, Query(paging): Query<Paging>) -> Result<Json<WebhookList>> {
    // There are so few that the service lists them all, and a place in that list will do as a name.
    let all = of.webhooks.list().await?.into_iter().enumerate();
    let named = all.map(|(place, webhook)| (format!("{place:04}"), webhook));
    let page = Page::by_name(named, &paging, |(name, _)| name)?;
    Ok(Json(WebhookList::of(page.map(|(_, webhook)| webhook))))
}

async fn remove(of: Addressed) -> Result<NoContent> {
    of.webhooks.remove(&of.id).await?;
    Ok(NoContent)
}

async fn rotate(of: Addressed) -> Result<Json<IssuedWebhook>> {
    Ok(Json(of.webhooks.rotate_secret(&of.id).await?))
}

async fn test(of: Addressed) -> Result<Json<Attempt>> {
    Ok(Json(of.webhooks.test(&of.id).await?))
}
