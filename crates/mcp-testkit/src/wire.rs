//! HTTP requests and replies as a script sees them.

use std::io;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream::BoxStream};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri, Version, header};
use mcp_proto::Message;
use serde_json::Value;

/// An HTTP request that the server saw.
#[derive(Debug, Clone)]
pub struct Request {
    /// Its HTTP method.
    pub method: Method,
    /// Its target.
    pub uri: Uri,
    /// Its HTTP version.
    pub version: Version,
    /// Its headers.
    pub headers: HeaderMap,
    /// Its body.
    pub body: Bytes,
    /// Which connection it came on, counting from 0.
    pub connection: usize,
}

impl Request {
    /// A header, if it is there and is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The body as JSON, or null.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// Whether it carries a JSON-RPC request or notification with this method.
    pub fn is(&self, name: &str) -> bool {
        matches!(
            Message::parse(&self.body),
            Ok(Message::Request { method, .. } | Message::Notification { method, .. })
                if method == name
        )
    }
}

/// What the server does about a [`Request`].
pub struct Reply {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Body,
}

pub(crate) enum Body {
    Whole(Bytes),
    /// An error drops the connection.
    Chunks(BoxStream<'static, io::Result<Bytes>>),
    Silence,
    Hangup,
}

impl Reply {
    /// A status with no body.
    ///
    /// # Panics
    /// If `status` is not from 100 to 999.
    pub fn status(status: u16) -> Self {
        let status = StatusCode::from_u16(status).expect("an HTTP status");
        Self { status, headers: HeaderMap::new(), body: Body::Whole(Bytes::new()) }
    }

    /// A status with a body.
    pub fn new(status: u16, media_type: &str, body: impl Into<Bytes>) -> Self {
        let reply = Self { body: Body::Whole(body.into()), ..Self::status(status) };
        reply.header(header::CONTENT_TYPE, media_type)
    }

    /// A status with JSON.
    pub fn json(status: u16, body: impl Into<Bytes>) -> Self {
        Self::new(status, "application/json", body)
    }

    /// A 200 whose body comes in these pieces. An error drops the connection.
    pub fn stream(
        media_type: &str,
        chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
    ) -> Self {
        Self { body: Body::Chunks(chunks.boxed()), ..Self::new(200, media_type, "") }
    }

    /// No answer, ever.
    pub fn silence() -> Self {
        Self { body: Body::Silence, ..Self::status(200) }
    }

    /// A dropped connection.
    pub fn hangup() -> Self {
        Self { body: Body::Hangup, ..Self::status(200) }
    }

    /// Sets a header.
    ///
    /// # Panics
    /// If the name or value is not valid in HTTP.
    pub fn header(mut self, name: impl TryInto<HeaderName>, value: &str) -> Self {
        let name = name.try_into().ok().expect("a header name");
        self.headers.insert(name, HeaderValue::from_str(value).expect("a header value"));
        self
    }

    pub(crate) fn events(chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static) -> Self {
        Self::stream("text/event-stream", chunks)
    }
}

/// `message` as a server-sent event.
pub(crate) fn event(message: &[u8]) -> Bytes {
    [b"event: message\ndata: ", message, b"\n\n"].concat().into()
}
