//! Open connections to one origin.
//!
//! The pool is our own because a caller must know whether its request was written, even when its
//! deadline passes, and because a write must avoid a connection that the server is about to close.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use http::HeaderValue;
use http_body_util::Full;
use hyper::client::conn::{http1, http2};
use parking_lot::Mutex;

use super::connect::Sender;
use crate::guard::Origin;

/// How long an unused connection is kept.
pub(super) const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
/// The most unused HTTP/1.1 connections kept to one origin.
const MAX_IDLE: usize = 512;
/// The fewest concurrent streams that an HTTP/2 server is advised to accept.
const STREAMS_PER_CONNECTION: usize = 100;

pub(super) struct Pool {
    pub(super) origin: Origin,
    /// The value of `Host`.
    pub(super) host: HeaderValue,
    connections: Mutex<Connections>,
}

#[derive(Default)]
struct Connections {
    /// The most recently used is last.
    idle: Vec<(http1::SendRequest<Full<Bytes>>, Instant)>,
    shared: Vec<Shared>,
}

struct Shared {
    sender: http2::SendRequest<Full<Bytes>>,
    /// Each open stream holds a clone.
    streams: Arc<()>,
    last_used: Instant,
}

/// The use of a connection for one request. Dropping it abandons the request.
pub(super) struct Lease {
    pub(super) sender: Sender,
    pool: Arc<Pool>,
    _stream: Option<Arc<()>>,
}

impl Pool {
    pub(super) fn new(origin: Origin, host: HeaderValue) -> Self {
        Self { origin, host, connections: Mutex::default() }
    }

    /// An open connection. One of HTTP/1.1 must have been unused for less than `max_idle`.
    pub(super) fn reuse(self: &Arc<Self>, max_idle: Duration) -> Option<Lease> {
        let mut connections = self.connections.lock();
        let has_room = |shared: &&mut Shared| {
            !shared.sender.is_closed()
                && Arc::strong_count(&shared.streams) <= STREAMS_PER_CONNECTION
        };
        if let Some(shared) = connections.shared.iter_mut().find(has_room) {
            shared.last_used = Instant::now();
            let sender = Sender::Http2(shared.sender.clone());
            return Some(self.lease(sender, Some(shared.streams.clone())));
        }
        let index = connections.idle.iter().rposition(|(sender, _)| sender.is_ready())?;
        let (sender, since) = connections.idle.remove(index);
        (since.elapsed() < max_idle).then(|| self.lease(Sender::Http1(sender), None))
    }

    pub(super) fn adopt(self: &Arc<Self>, sender: Sender) -> Lease {
        let Sender::Http2(http2) = &sender else { return self.lease(sender, None) };
        let streams = Arc::new(());
        let shared =
            Shared { sender: http2.clone(), streams: streams.clone(), last_used: Instant::now() };
        self.connections.lock().shared.push(shared);
        self.lease(sender, Some(streams))
    }

    /// Closes what has been idle too long, and says whether anything is left.
    pub(super) fn sweep(&self) -> bool {
        let Connections { idle, shared } = &mut *self.connections.lock();
        idle.retain(|(sender, since)| !sender.is_closed() && since.elapsed() < IDLE_TIMEOUT);
        shared.retain(|shared| {
            let is_busy = Arc::strong_count(&shared.streams) > 1;
            !shared.sender.is_closed() && (is_busy || shared.last_used.elapsed() < IDLE_TIMEOUT)
        });
        !idle.is_empty() || !shared.is_empty()
    }

    fn lease(self: &Arc<Self>, sender: Sender, stream: Option<Arc<()>>) -> Lease {
        Lease { sender, pool: self.clone(), _stream: stream }
    }
}

impl Lease {
    /// Gives the connection back, once the response has been read to its end.
    pub(super) fn release(self) {
        let Sender::Http1(sender) = self.sender else { return };
        let idle = &mut self.pool.connections.lock().idle;
        if idle.len() == MAX_IDLE {
            idle.remove(0);
        }
        if !sender.is_closed() {
            idle.push((sender, Instant::now()));
        }
    }
}
