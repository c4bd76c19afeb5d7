//! The shapes of answers.

use aide::{
    OperationOutput,
    generate::GenContext,
    openapi::{self, Operation},
};
use axum::{
    Json,
    response::{IntoResponse, Response},
};
use connector_service::{Answer, CallView, Reservation};
use http::StatusCode;
use schemars::JsonSchema;
use serde::Serialize;

use crate::reply::Reply;

/// JSON with a status other than 200.
pub(crate) struct WithStatus<const STATUS: u16, T>(pub(crate) T);

pub(crate) type Created<T> = WithStatus<201, T>;
pub(crate) type Accepted<T> = WithStatus<202, T>;

impl<const STATUS: u16, T: Serialize> IntoResponse for WithStatus<STATUS, T> {
    fn into_response(self) -> Response {
        (StatusCode::from_u16(STATUS).unwrap_or_default(), Json(self.0)).into_response()
    }
}

impl<const STATUS: u16, T: JsonSchema> OperationOutput for WithStatus<STATUS, T> {
    type Inner = T;

    fn operation_response(
        context: &mut GenContext,
        operation: &mut Operation,
    ) -> Option<openapi::Response> {
        Json::<T>::operation_response(context, operation)
    }

    fn inferred_responses(
        context: &mut GenContext,
        operation: &mut Operation,
    ) -> Vec<(Option<openapi::StatusCode>, openapi::Response)> {
        let response = Self::operation_response(context, operation);
        response
            .map(|response| (Some(openapi::StatusCode::Code(STATUS)), response))
            .into_iter()
            .collect()
    }
}

/// A call, whose output and result are passed on without a copy.
pub(crate) struct Called(CallView, Option<Reservation>);

impl Called {
    pub(crate) fn new(mut answer: Answer, include_result: bool) -> Self {
        let memory = answer.memory.take();
        Self(answer.shaped(include_result), memory)
    }
}

impl IntoResponse for Called {
    fn into_response(self) -> Response {
        let (Self(mut call, memory), mut reply) = (self, Reply::new());
        reply.memory = memory;
        let shared = [(r#","output":"#, call.output.take()), (r#","result":"#, call.result.take())];
        reply.open_object(&call);
        for (key, json) in shared {
            if let Some(json) = json {
                reply.raw(key).share(json.into_bytes());
            }
        }
        reply.raw("}");
        reply.into_response()
    }
}

impl OperationOutput for Called {
    type Inner = CallView;

    fn inferred_responses(
        context: &mut GenContext,
        operation: &mut Operation,
    ) -> Vec<(Option<openapi::StatusCode>, openapi::Response)> {
        WithStatus::<200, CallView>::inferred_responses(context, operation)
    }
}

/// Declares the JSON of one page of a list, with its items under `$field`.
macro_rules! page {
    ($name:ident, $field:ident: $item:ty) => {
        #[derive(serde::Serialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase")]
        struct $name {
            $field: Vec<$item>,
            /// Pass it as `cursor` for the next page. Null on the last.
            next_cursor: Option<String>,
        }

        impl $name {
            fn of(page: connector_service::Page<$item>) -> Self {
                Self { $field: page.items, next_cursor: page.next_cursor }
            }
        }
    };
}

pub(crate) use page;
