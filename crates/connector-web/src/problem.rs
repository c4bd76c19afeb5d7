//! Errors as RFC 9457 describes them.

use aide::{
    OperationOutput,
    generate::GenContext,
    openapi::{self, Operation},
};
use axum::{
    Json,
    response::{IntoResponse, Response},
};
use connector_service::Error;
use http::{HeaderValue, Method, StatusCode, header};
use schemars::JsonSchema;
use serde::Serialize;

const MEDIA_TYPE: &str = "application/problem+json";

/// Why a request was not carried out.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Problem {
    /// Always `about:blank`: the status says what kind of problem it is.
    #[serde(rename = "type")]
    kind: &'static str,
    /// The status in words.
    pub title: &'static str,
    /// The HTTP status.
    #[serde(serialize_with = "as_number")]
    #[schemars(with = "u16")]
    pub status: StatusCode,
    /// The cause.
    pub detail: String,
    /// Seconds for `Retry-After`, if the status takes one.
    #[serde(skip)]
    retry_after: u64,
}

fn as_number<S: serde::Serializer>(status: &StatusCode, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u16(status.as_u16())
}

impl Problem {
    /// A problem with this status and cause.
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        Self { kind: "about:blank", title, status, detail: detail.into(), retry_after: 1 }
    }

    /// A 400. The cause may quote the request, so it is cleaned and cut short.
    pub fn bad_request(detail: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, mcp_proto::text::clean(&detail.to_string(), 1_000))
    }

    /// The handler for a path that no route has.
    pub async fn no_route() -> Self {
        Self::new(StatusCode::NOT_FOUND, "there is no such route; /openapi.json lists them")
    }

    /// The handler for a method that a route does not take.
    pub async fn wrong_method(method: Method) -> Self {
        Self::new(StatusCode::METHOD_NOT_ALLOWED, format!("this route does not take {method}"))
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match &error {
            Error::Unauthenticated(_) => StatusCode::UNAUTHORIZED,
            Error::Forbidden(_) => StatusCode::FORBIDDEN,
            Error::NotFound(_) => StatusCode::NOT_FOUND,
            Error::Invalid(_) => StatusCode::BAD_REQUEST,
            Error::Conflict(_) => StatusCode::CONFLICT,
            Error::TooMany(_) => StatusCode::TOO_MANY_REQUESTS,
            Error::RateLimited { seconds, .. } => {
                let problem = Self::new(StatusCode::TOO_MANY_REQUESTS, error.to_string());
                return Self { retry_after: *seconds, ..problem };
            }
            Error::Stale | Error::Store(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error.for_caller())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response =
            (self.status, [(header::CONTENT_TYPE, MEDIA_TYPE)], Json(&self)).into_response();
        let (name, value) = match self.status {
            StatusCode::UNAUTHORIZED => {
                (header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                (header::RETRY_AFTER, self.retry_after.into())
            }
            _ => return response,
        };
        response.headers_mut().insert(name, value);
        response
    }
}

impl OperationOutput for Problem {
    type Inner = Self;

    fn operation_response(
        context: &mut GenContext,
        operation: &mut Operation,
    ) -> Option<openapi::Response> {
        let mut response = Json::<Self>::operation_response(context, operation)?;
        response.content =
            response.content.into_values().map(|json| (MEDIA_TYPE.into(), json)).collect();
        Some(response)
    }

    fn inferred_responses(
        context: &mut GenContext,
        operation: &mut Operation,
    ) -> Vec<(Option<openapi::StatusCode>, openapi::Response)> {
        Self::operation_response(context, operation)
            .map(|response| (None, response))
            .into_iter()
            .collect()
    }
}
