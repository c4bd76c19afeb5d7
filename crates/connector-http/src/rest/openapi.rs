//! The OpenAPI document, made from the routes and their types.

use std::sync::Arc;

use aide::{
    openapi::{OpenApi, SecurityRequirement},
    transform::TransformOperation,
};
use axum::{Router, middleware::map_request_with_state, routing::get};
use bytes::Bytes;
use connector_service::Service;
use http::header::CONTENT_TYPE;
use serde_json::{Value, json};

use super::{
    Routes,
    strict::{self, Inputs},
};

/// Names and describes an operation.
pub(crate) fn doc(
    id: &'static str,
    summary: &'static str,
) -> impl FnOnce(TransformOperation<'_>) -> TransformOperation<'_> {
    move |operation| operation.id(id).summary(summary)
}

/// The same, for one that needs no key.
pub(crate) fn public(
    id: &'static str,
    summary: &'static str,
) -> impl FnOnce(TransformOperation<'_>) -> TransformOperation<'_> {
    move |mut operation| {
        operation.inner_mut().security = vec![SecurityRequirement::default()];
        doc(id, summary)(operation)
    }
}

/// The routes, held to their description, which is at `/openapi.json`.
pub(super) fn publish(routes: Routes) -> Router<Service> {
    let mut api = OpenApi::default();
    let router = routes.finish_api_with(&mut api, |api| {
        api.title("mcp-connector").version(env!("CARGO_PKG_VERSION")).security_requirement("key")
    });
    let document = ([(CONTENT_TYPE, "application/json")], describe(&api));
    router
        .route_layer(map_request_with_state(Arc::new(Inputs::of(&api)), strict::check))
        .route("/openapi.json", get(document))
}

fn describe(api: &OpenApi) -> Bytes {
    let mut document = json!(api);
    document["components"]["securitySchemes"] =
        json!({ "key": { "type": "http", "scheme": "bearer" } });
    for (path, item) in document["paths"].as_object_mut().into_iter().flatten() {
        item["parameters"] = path_parameters(path);
    }
    document.to_string().into()
}

fn path_parameters(path: &str) -> Value {
    let names = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    names.map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } })).collect()
}
