#![doc = include_str!("../README.md")]

mod auth;
mod body;
mod console;
mod export;
pub mod limits;
mod mcp;
mod metrics;
mod oauth;
mod probes;
mod problem;
mod reply;
mod rest;
mod server;

use axum::Router;
use connector_service::Service;
pub use server::serve;

use crate::problem::Problem;

/// Every route of the service.
pub fn router(service: Service) -> Router {
    rest::router()
        .merge(mcp::router(&service))
        .merge(console::router())
        .merge(oauth::router())
        .fallback(Problem::no_route)
        .method_not_allowed_fallback(Problem::wrong_method)
        .with_state(service)
}
