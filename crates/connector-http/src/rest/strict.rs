//! Refuses whatever an operation would ignore.
//!
//! A misspelt filter would otherwise widen an answer, and `{"approved": false}` would approve. What
//! an operation takes is read from the OpenAPI document, which is made from its handler's
//! extractors, so a new route needs nothing here. Where there is a body, its type refuses unknown
//! fields itself.

use std::{collections::HashMap, sync::Arc};

use aide::openapi::{OpenApi, Operation, Parameter};
use axum::{
    body::HttpBody,
    extract::{FromRequest, MatchedPath, Request, State},
};
use connector_web::Problem;
use http::Method;
use serde::Deserialize;
use url::form_urlencoded;

use super::{Result, extract::Body};

/// What each operation under `/v1` takes, by its path's pattern.
pub(super) struct Inputs(HashMap<String, Vec<Input>>);

struct Input {
    method: String,
    parameters: Vec<String>,
    has_body: bool,
}

/// An empty body, or `{}`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NoFields {}

impl Inputs {
    pub(super) fn of(api: &OpenApi) -> Self {
        let mut inputs = HashMap::<_, Vec<_>>::new();
        for (path, method, operation) in api.operations() {
            if path.starts_with("/v1/") {
                inputs.entry(path.to_owned()).or_default().push(Input::of(method, operation));
            }
        }
        Self(inputs)
    }

    fn find(&self, request: &Request) -> Option<&Input> {
        let path = request.extensions().get::<MatchedPath>()?.as_str();
        // A host may nest our router under a prefix of its own, which could have a `/v1/` too.
        let inputs = path.rmatch_indices("/v1/").find_map(|(at, _)| self.0.get(&path[at..]))?;
        let method =
            if request.method() == Method::HEAD { "GET" } else { request.method().as_str() };
        inputs.iter().find(|input| input.method == method)
    }
}

impl Input {
    fn of(method: &str, operation: &Operation) -> Self {
        let parameters = operation.parameters.iter().filter_map(|it| match it.as_item()? {
            Parameter::Query { parameter_data, .. } => Some(parameter_data.name.clone()),
            _ => None,
        });
        Self {
            method: method.to_ascii_uppercase(),
            parameters: parameters.collect(),
            has_body: operation.request_body.is_some(),
        }
    }

    fn check_query(&self, query: &str) -> Result<()> {
        let mut names = form_urlencoded::parse(query.as_bytes()).map(|(name, _)| name);
        let Some(unknown) = names.find(|name| self.parameters.iter().all(|known| known != name))
        else {
            return Ok(());
        };
        let known =
            if self.parameters.is_empty() { "none".into() } else { self.parameters.join(", ") };
        Err(Problem::bad_request(format!(
            "unknown query parameter `{unknown:.100}`; this route takes {known}"
        )))
    }
}

pub(super) async fn check(
    State(inputs): State<Arc<Inputs>>,
    mut request: Request,
) -> Result<Request> {
    let Some(input) = inputs.find(&request) else { return Ok(request) };
    input.check_query(request.uri().query().unwrap_or_default())?;
    if !input.has_body && !request.body().is_end_stream() {
        let body = std::mem::take(request.body_mut());
        Body::<NoFields>::from_request(Request::new(body), &()).await?;
    }
    Ok(request)
}
