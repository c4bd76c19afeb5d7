//! What an orchestrator asks, with no key.

use aide::axum::{ApiRouter, routing::get_with};
use axum::extract::State;
use connector_service::Service;
use connector_web::Problem;
use http::StatusCode;

use crate::rest::public;

pub(crate) fn routes() -> ApiRouter<Service> {
    ApiRouter::new()
        .api_route(
            "/healthz",
            get_with(async || "ok", public("health", "Whether the process is alive")),
        )
        .api_route("/readyz", get_with(ready, public("readiness", "Whether it can serve calls")))
}

async fn ready(State(service): State<Service>) -> Result<&'static str, Problem> {
    if service.is_stopping() {
        return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the service is shutting down"));
    }
    service.ready().await?;
    Ok("ok")
}
