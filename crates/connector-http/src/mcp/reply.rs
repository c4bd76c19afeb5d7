//! JSON-RPC responses.

use axum::response::{IntoResponse, Response};
use connector_service::Error;
use connector_web::Problem;
use http::StatusCode;
use mcp_proto::{RequestId, RpcError};
use serde::Serialize;

use super::Exchange;
use crate::reply::Reply;

impl Exchange {
    pub(super) fn reply(&self, result: &impl Serialize) -> Reply {
        let mut reply = self.open_reply();
        reply.value(result).raw("}");
        reply
    }

    /// The response, up to its result.
    pub(super) fn open_reply(&self) -> Reply {
        let mut reply = Reply::new();
        reply.raw(r#"{"jsonrpc":"2.0","id":"#).raw(self.id.as_json()).raw(r#","result":"#);
        reply
    }
}

/// A JSON-RPC error, and the HTTP status that goes with it.
pub(super) struct Fault {
    pub(super) status: StatusCode,
    pub(super) error: RpcError,
}

impl Fault {
    /// The message is no valid request.
    pub(super) fn rejected(error: RpcError) -> Self {
        Self { status: StatusCode::BAD_REQUEST, error }
    }

    /// The request is well formed, but its method cannot use the parameters.
    pub(super) fn invalid(message: impl Into<String>) -> Self {
        Self { status: StatusCode::OK, error: RpcError::new(RpcError::INVALID_PARAMS, message) }
    }

    pub(super) fn reply(&self, id: Option<&RequestId>) -> Reply {
        self.error.reply(id).into()
    }

    pub(super) fn response(&self, id: Option<&RequestId>) -> Response {
        (self.status, self.reply(id)).into_response()
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let is_ours = error.is_internal();
        let code = if is_ours { RpcError::INTERNAL_ERROR } else { RpcError::INVALID_PARAMS };
        Self { status: StatusCode::OK, error: RpcError::new(code, Problem::from(error).detail) }
    }
}
