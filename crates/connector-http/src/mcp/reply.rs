//! JSON-RPC responses, put together without copying what is large.

use std::{
    collections::VecDeque,
    convert::Infallible,
    pin::Pin,
    task::{Context, Poll},
};

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use connector_service::Error;
use http::{HeaderValue, StatusCode, header::CONTENT_TYPE};
use hyper::body::{Frame, SizeHint};
use mcp_proto::{RequestId, RpcError};
use serde::Serialize;

use super::Exchange;
use crate::problem::Problem;

/// Below this, copying costs less than a piece of its own.
const SHARE_FROM: usize = 4 << 10;
const USUAL_BYTES: usize = 1 << 10;

/// JSON text in pieces.
#[derive(Default)]
pub(super) struct Reply {
    pieces: VecDeque<Bytes>,
    /// What follows the pieces.
    tail: Vec<u8>,
    /// Makes its status 429, and asks the client to wait this many seconds.
    pub(super) retry_after: Option<u64>,
}

impl Reply {
    pub(super) fn raw(&mut self, json: &str) -> &mut Self {
        self.tail.extend_from_slice(json.as_bytes());
        self
    }

    pub(super) fn value(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Self {
        serde_json::to_writer(&mut self.tail, value).expect("plain data serialises");
        self
    }

    pub(super) fn share(&mut self, json: Bytes) -> &mut Self {
        if json.len() < SHARE_FROM {
            self.tail.extend_from_slice(&json);
        } else {
            self.pieces.extend([std::mem::take(&mut self.tail).into(), json]);
        }
        self
    }

    /// The pieces of an event that carries it. A line break in JSON is only ever white space.
    pub(super) fn into_event(mut self) -> impl Iterator<Item = Bytes> {
        self.pieces.push_back(self.tail.into());
        let on_one_line = self.pieces.into_iter().map(|piece| {
            if memchr::memchr2(b'\n', b'\r', &piece).is_none() {
                return piece;
            }
            piece.iter().copied().filter(|byte| !matches!(byte, b'\n' | b'\r')).collect()
        });
        let [open, close] = ["event: message\ndata: ", "\n\n"].map(Bytes::from);
        [open].into_iter().chain(on_one_line).chain([close])
    }
}

impl From<Vec<u8>> for Reply {
    fn from(tail: Vec<u8>) -> Self {
        Self { tail, ..Self::default() }
    }
}

impl hyper::body::Body for Reply {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        if self.is_end_stream() {
            return Poll::Ready(None);
        }
        let piece =
            self.pieces.pop_front().unwrap_or_else(|| std::mem::take(&mut self.tail).into());
        Poll::Ready(Some(Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.pieces.is_empty() && self.tail.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        let bytes = self.pieces.iter().map(Bytes::len).sum::<usize>() + self.tail.len();
        SizeHint::with_exact(bytes as u64)
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        let retry_after = self.retry_after;
        let mut response = Response::new(Body::new(self));
        if let Some(seconds) = retry_after {
            *response.status_mut() = StatusCode::TOO_MANY_REQUESTS;
            response.headers_mut().insert(http::header::RETRY_AFTER, seconds.into());
        }
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        response
    }
}

impl Exchange {
    pub(super) fn reply(&self, result: &impl Serialize) -> Reply {
        let mut reply = self.open_reply();
        reply.value(result).raw("}");
        reply
    }

    /// The response, up to its result.
    pub(super) fn open_reply(&self) -> Reply {
        let mut reply = Reply::from(Vec::with_capacity(USUAL_BYTES));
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
        let is_ours = matches!(error, Error::Store(_));
        let code = if is_ours { RpcError::INTERNAL_ERROR } else { RpcError::INVALID_PARAMS };
        Self { status: StatusCode::OK, error: RpcError::new(code, Problem::from(error).detail) }
    }
}
