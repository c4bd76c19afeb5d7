//! Answering in plain JSON where that will do, and otherwise in an event stream.

use std::{convert::Infallible, pin::Pin, time::Duration};

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use futures_util::{
    Stream, StreamExt,
    future::{BoxFuture, MaybeDone, maybe_done},
    stream,
};

use crate::{limits::MAX_QUEUED_EVENTS, reply::Reply};

/// Proxies close a stream that is silent for long.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
/// How long a plain answer is waited for. Some clients give up if no byte comes within a minute.
const FIRST_BYTE: Duration = Duration::from_secs(5);

/// Takes the messages that go ahead of a response.
pub(super) type Outbox = flume::Sender<Event>;

pub(super) enum Event {
    Message(Vec<u8>),
    /// Starts the stream, or keeps it open.
    Comment,
}

/// Runs `work` until it has its response or something to say first, or has taken long for a client
/// that `takes_events`. With no response, the stream just ends. A client that hangs up drops the work.
pub(super) fn respond<F>(
    takes_events: bool,
    work: impl FnOnce(Outbox) -> F,
) -> BoxFuture<'static, Response>
where
    F: Future<Output = Option<Reply>> + Send + 'static,
{
    // Most calls say nothing first, and this channel takes no room until they do.
    let (outbox, events) = flume::bounded(MAX_QUEUED_EVENTS);
    Box::pin(follow(Box::pin(maybe_done(work(outbox))), events, takes_events))
}

async fn follow<F>(
    mut work: Pin<Box<MaybeDone<F>>>,
    events: flume::Receiver<Event>,
    takes_events: bool,
) -> Response
where
    F: Future<Output = Option<Reply>> + Send + 'static,
{
    let first = tokio::select! {
        biased;
        event = next_event(&mut work, &events) => event,
        () = tokio::time::sleep(FIRST_BYTE), if takes_events => Some(Event::Comment),
    };
    if first.is_none()
        && let Some(reply) = work.as_mut().take_output().flatten()
    {
        return reply.into_response();
    }
    let rest = stream::unfold(Some((work, events)), |running| async {
        let (mut work, events) = running?;
        let next = tokio::time::timeout(KEEP_ALIVE, next_event(&mut work, &events));
        Some(match next.await.unwrap_or(Some(Event::Comment)) {
            Some(event) => (event.into_pieces(), Some((work, events))),
            None => (as_event(work.as_mut().take_output()??), None),
        })
    });
    event_stream(stream::iter(first.map(Event::into_pieces)).chain(rest).flat_map(stream::iter))
}

/// None once the work is done and all that it said has been taken.
async fn next_event<F: Future>(
    work: &mut Pin<Box<MaybeDone<F>>>,
    events: &flume::Receiver<Event>,
) -> Option<Event> {
    if matches!(**work, MaybeDone::Gone) {
        return None;
    }
    tokio::select! {
        biased;
        () = work => events.try_recv().ok(),
        Ok(event) = events.recv_async() => Some(event),
    }
}

impl Event {
    fn into_pieces(self) -> Vec<Bytes> {
        match self {
            Self::Message(json) => as_event(json.into()),
            Self::Comment => vec![Bytes::from_static(b":\n\n")],
        }
    }
}

/// The pieces of an event that carries `json`. A line break in JSON is only ever white space.
fn as_event(json: Reply) -> Vec<Bytes> {
    let on_one_line = json.into_pieces().map(|piece| {
        if memchr::memchr2(b'\n', b'\r', &piece).is_none() {
            return piece;
        }
        piece.iter().copied().filter(|byte| !matches!(byte, b'\n' | b'\r')).collect()
    });
    let [open, close] = ["event: message\ndata: ", "\n\n"].map(Bytes::from);
    [open].into_iter().chain(on_one_line).chain([close]).collect()
}

fn event_stream(pieces: impl Stream<Item = Bytes> + Send + 'static) -> Response {
    let headers = [
        ("content-type", "text/event-stream"),
        ("cache-control", "no-store"),
        ("x-accel-buffering", "no"),
    ];
    (headers, Body::from_stream(pieces.map(Ok::<_, Infallible>))).into_response()
}
