//! Large answers that wait in memory for a client to read them.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Poll},
};

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use hyper::body::{Frame, SizeHint};
use tokio::{
    task::AbortHandle,
    time::{Instant, sleep},
};

use super::{Client, intake::Room};
use crate::limits::{ANSWER_TIMEOUT, MAX_UNREAD_BYTES, SLOW_READER, SMALL_ANSWER_BYTES};

/// Their bytes, over all connections.
pub(super) type Unread = AtomicUsize;

/// A response's body, whose large pieces are watched until they have been written.
pub(super) struct Answer {
    pub(super) body: Body,
    pub(super) client: Arc<Client>,
    /// The work on a request can go on for as long as its answer is a stream.
    pub(super) _room: Option<Room>,
}

impl HttpBody for Answer {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let frame = Pin::new(&mut self.body).poll_frame(context);
        frame.map_ok(|frame| frame.map_data(|piece| watch(piece, &self.client)))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

fn watch(piece: Bytes, client: &Arc<Client>) -> Bytes {
    if piece.len() <= SMALL_ANSWER_BYTES {
        return piece;
    }
    let (client, unread) = (client.clone(), client.unread.clone());
    unread.fetch_add(piece.len(), Relaxed);
    let watcher = tokio::spawn(async move {
        let deadline = Instant::now() + ANSWER_TIMEOUT;
        sleep(SLOW_READER).await;
        while Instant::now() < deadline && client.unread.load(Relaxed) <= MAX_UNREAD_BYTES {
            sleep(SLOW_READER).await;
        }
        client.disconnect();
    });
    Bytes::from_owner(Watched { piece, unread, watcher: watcher.abort_handle() })
}

/// Hyper drops it once its last byte has been written, or the connection has closed.
struct Watched {
    piece: Bytes,
    unread: Arc<Unread>,
    watcher: AbortHandle,
}

impl AsRef<[u8]> for Watched {
    fn as_ref(&self) -> &[u8] {
        &self.piece
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.unread.fetch_sub(self.piece.len(), Relaxed);
        self.watcher.abort();
    }
}
