//! A response body read as server-sent events.

use std::time::Duration;

use http::{HeaderValue, Response};

use super::remote::{describe_type, has_type};
use crate::{
    ErrorKind, HttpError,
    net::Body,
    sse::{Decoder, Event},
};

pub(super) const EVENT_STREAM: &str = "text/event-stream";

/// The events of a stream, and of the streams that resume it.
pub(super) struct Events {
    body: Option<Body>,
    decoder: Decoder,
}

impl Events {
    pub(super) fn new(limit: usize) -> Self {
        Self { body: None, decoder: Decoder::new(limit) }
    }

    /// Goes on with `response`.
    pub(super) fn attach(&mut self, response: Response<Body>) -> Result<(), ErrorKind> {
        if !has_type(response.headers(), EVENT_STREAM) {
            return Err(ErrorKind::NoEventStream(describe_type(response.headers())));
        }
        self.decoder.finish();
        self.body = Some(response.into_body());
        Ok(())
    }

    /// The next event, or `None` once the stream has ended.
    pub(super) async fn next(&mut self) -> Result<Option<Event>, HttpError> {
        while let Some(body) = &mut self.body {
            if let Some(event) = self.decoder.next_event()? {
                return Ok(Some(event));
            }
            body.hold(self.decoder.buffered())?;
            match body.chunk().await? {
                Some(chunk) => self.decoder.push(chunk),
                None => self.body = None,
            }
        }
        Ok(self.decoder.finish())
    }

    /// Stops reading, in a way that can save the connection.
    pub(super) fn discard(&mut self) {
        if let Some(body) = self.body.take() {
            body.discard();
        }
    }

    pub(super) fn last_id(&self) -> Option<HeaderValue> {
        HeaderValue::from_maybe_shared(self.decoder.last_id()?.clone()).ok()
    }

    pub(super) fn retry(&self) -> Option<Duration> {
        self.decoder.retry()
    }
}

/// Whether `event` should hold JSON-RPC. Others prime a stream or keep it alive.
pub(super) fn is_message(event: &Event) -> bool {
    matches!(&*event.name, b"" | b"message") && !event.data.trim_ascii().is_empty()
}
