//! The OpenAPI document, made from the routes and their types.

use std::sync::{Arc, OnceLock};

use aide::{
    generate,
    openapi::{OpenApi, SecurityRequirement},
    transform::TransformOperation,
};
use axum::{Router, routing::get};
use bytes::Bytes;
use connector_service::Service;
use http::header::CONTENT_TYPE;
use serde_json::{Value, json};

use super::Routes;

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

/// The routes, with their description at `/openapi.json`, which is made when it is first asked for.
pub(super) fn publish(routes: fn() -> Routes) -> Router<Service> {
    generate::infer_responses(false);
    let router = Router::from(routes());
    generate::reset_context();
    let made = Arc::new(OnceLock::new());
    let document = async move || {
        ([(CONTENT_TYPE, "application/json")], made.get_or_init(|| describe(routes())).clone())
    };
    router.route("/openapi.json", get(document))
}

fn describe(routes: Routes) -> Bytes {
    let mut api = OpenApi::default();
    let _ = routes.finish_api_with(&mut api, |api| {
        api.title("mcp-connector").version(env!("CARGO_PKG_VERSION")).security_requirement("key")
    });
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
