//! Response bodies, decoded as they arrive.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use async_compression::tokio::bufread::{BrotliDecoder, GzipDecoder, ZlibDecoder};
use bytes::Bytes;
use futures_util::{FutureExt, Stream, StreamExt, stream::BoxStream};
use http::{Response, header};
use hyper::body::{Body as _, Incoming};
use tokio_util::io::{ReaderStream, StreamReader};

use super::{HttpError, pool::Lease, room::Claim};

/// How long the rest of an unwanted body may take before its connection is given up.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);
/// The most memory set aside on the word of a `Content-Length`.
const MAX_RESERVATION: usize = 1024 * 1024;

pub(crate) struct Body {
    coding: Coding,
    claim: Claim,
}

enum Coding {
    Identity(Raw),
    Compressed(BoxStream<'static, io::Result<Bytes>>),
}

struct Raw {
    incoming: Incoming,
    lease: Option<Lease>,
}

impl Body {
    pub(super) fn wrap(
        response: Response<Incoming>,
        lease: Lease,
        claim: Claim,
    ) -> Result<Response<Self>, HttpError> {
        let (mut head, incoming) = response.into_parts();
        let encoding = head.headers.remove(header::CONTENT_ENCODING);
        let encoding = encoding.filter(|_| !incoming.is_end_stream());
        let encoding = encoding.map(|name| name.as_bytes().to_ascii_lowercase());
        let raw = Raw { incoming, lease: Some(lease) };
        let decoded = match encoding.as_deref() {
            None | Some(b"" | b"identity") => {
                return Ok(Response::from_parts(
                    head,
                    Self { coding: Coding::Identity(raw), claim },
                ));
            }
            Some(b"gzip" | b"x-gzip") => {
                let mut decoder = GzipDecoder::new(StreamReader::new(raw));
                decoder.multiple_members(true);
                ReaderStream::new(decoder).boxed()
            }
            Some(b"deflate") => ReaderStream::new(ZlibDecoder::new(StreamReader::new(raw))).boxed(),
            Some(b"br") => ReaderStream::new(BrotliDecoder::new(StreamReader::new(raw))).boxed(),
            Some(other) => {
                let name = mcp_proto::text::clean(&String::from_utf8_lossy(other), 40);
                return Err(HttpError::Encoding(name));
            }
        };
        head.headers.remove(header::CONTENT_LENGTH);
        Ok(Response::from_parts(head, Self { coding: Coding::Compressed(decoded), claim }))
    }

    /// The next decoded bytes, or `None` at the end.
    pub(crate) async fn chunk(&mut self) -> Result<Option<Bytes>, HttpError> {
        let next = match &mut self.coding {
            Coding::Identity(raw) => raw.next().await,
            Coding::Compressed(decoded) => decoded.next().await,
        };
        next.transpose().map_err(HttpError::broken)
    }

    /// Says how many of its bytes the reader now keeps in memory. Fails if there is no room.
    pub(crate) fn hold(&mut self, bytes: usize) -> Result<(), HttpError> {
        self.claim.resize(bytes)
    }

    /// The whole body. One that arrives in a single piece is not copied.
    pub(crate) async fn collect(mut self, limit: usize) -> Result<Bytes, HttpError> {
        let announced = match &self.coding {
            Coding::Identity(raw) => raw.incoming.size_hint().lower(),
            Coding::Compressed(_) => 0,
        };
        let announced = usize::try_from(announced).ok().filter(|length| *length <= limit);
        let announced = announced.ok_or(HttpError::TooLarge(limit))?;
        let mut whole = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            if whole.len() + chunk.len() > limit {
                return Err(HttpError::TooLarge(limit));
            }
            self.hold(whole.len() + chunk.len())?;
            if whole.is_empty() {
                if announced > 0 && chunk.len() == announced {
                    return Ok(chunk);
                }
                whole.reserve(announced.min(MAX_RESERVATION));
            }
            whole.extend_from_slice(&chunk);
        }
        Ok(whole.into())
    }

    /// Skips the rest without waiting, and saves the connection if the end comes soon.
    pub(crate) fn discard(self) {
        let Coding::Identity(mut raw) = self.coding else { return };
        if !matches!(raw.next().now_or_never(), Some(None)) {
            tokio::spawn(tokio::time::timeout(DRAIN_TIMEOUT, raw.take(8).count()));
        }
    }
}

impl Stream for Raw {
    type Item = io::Result<Bytes>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        while self.lease.is_some() {
            let frame = ready!(Pin::new(&mut self.incoming).poll_frame(cx));
            let frame = frame.transpose().map_err(io::Error::other)?;
            let is_last = frame.is_none() || self.incoming.is_end_stream();
            if let Some(lease) = self.lease.take_if(|_| is_last) {
                lease.release();
            }
            if let Some(Ok(data)) = frame.map(|frame| frame.into_data()) {
                return Poll::Ready(Some(Ok(data)));
            }
        }
        Poll::Ready(None)
    }
}
