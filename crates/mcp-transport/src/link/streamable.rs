//! Streamable HTTP: a request's POST, and the GETs that resume its stream.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream::BoxStream};
use http::{Method, Response};
use mcp_proto::MessageError;

use super::{
    Inbound, Link, Outbound, Remote,
    events::{EVENT_STREAM, Events, is_message},
    headers::SESSION_ID,
    inbound::{Received, decode},
    remote::{describe_type, has_type},
    request::Encoded,
};
use crate::{ErrorKind, HttpError, net::Body};

/// How often in a row a stream may fail to bring anything new before its call fails.
const MAX_FRUITLESS_RESUMPTIONS: u32 = 3;
/// The wait before resuming, unless the server names one.
const RESUME_DELAY: Duration = Duration::from_millis(250);
const MIN_RESUME_DELAY: Duration = Duration::from_millis(10);

/// Sends `request`, and yields its messages up to the reply or an error.
pub(super) fn post(
    link: Arc<Link>,
    remote: Arc<Remote>,
    request: Encoded,
    outbound: Arc<Outbound>,
) -> BoxStream<'static, Result<Inbound, ErrorKind>> {
    let post = Post { link, remote, request, outbound, queue: VecDeque::new(), stream: None };
    futures_util::stream::unfold(post, |mut post| async { Some((post.next().await, post)) }).boxed()
}

struct Post {
    link: Arc<Link>,
    remote: Arc<Remote>,
    request: Encoded,
    outbound: Arc<Outbound>,
    queue: VecDeque<Received>,
    stream: Option<Box<Stream>>,
}

struct Stream {
    events: Events,
    is_resumed: bool,
    fruitless: u32,
    /// Rubbish is skipped, and blamed if no reply follows.
    rubbish: Option<MessageError>,
}

impl Post {
    async fn next(&mut self) -> Result<Inbound, ErrorKind> {
        loop {
            match self.queue.pop_front() {
                Some(Received::ForRequest(Inbound::Reply { id, outcome })) => {
                    // Whatever id it bears, a reply belongs to its POST. A GET may replay others.
                    if let Some(stream) = &mut self.stream {
                        if stream.is_resumed && id.is_some_and(|id| id != self.request.id) {
                            continue;
                        }
                        stream.events.discard();
                    }
                    return Ok(Inbound::Reply { id, outcome });
                }
                Some(Received::ForRequest(inbound)) => return Ok(inbound),
                Some(Received::ToolsChanged) => self.link.hint(),
                Some(Received::Changed(change)) => self.link.topics.announce(&change),
                Some(Received::Answerable(answer)) => {
                    Box::pin(self.link.tell_quietly(answer, &self.outbound.headers)).await;
                }
                None if self.stream.is_none() => self.send().await?,
                None => self.read_event().await?,
            }
        }
    }

    /// Leaves a stream, or a queue with the reply in it, so it is never called twice.
    async fn send(&mut self) -> Result<(), ErrorKind> {
        let Self { link, remote, request, outbound, .. } = self;
        let headers = || {
            let mut headers = link.post_headers(&outbound.headers);
            for (name, value) in &request.headers {
                headers.insert(name, value.clone());
            }
            headers
        };
        let response = remote
            .send(&Method::POST, headers, &request.body, request.resend, &outbound.sent)
            .await?;
        if link.revision().is_none()
            && let Some(id) = response.headers().get(SESSION_ID)
        {
            link.adopt_session(id);
        }
        if has_type(response.headers(), EVENT_STREAM) {
            let mut events = Events::new(link.settings.max_message_bytes);
            events.attach(response)?;
            let stream = Stream { events, is_resumed: false, fruitless: 0, rubbish: None };
            self.stream = Some(Box::new(stream));
            return Ok(());
        }
        self.read_whole(response).await
    }

    async fn read_whole(&mut self, response: Response<Body>) -> Result<(), ErrorKind> {
        let (head, body) = response.into_parts();
        let not_mcp = |cause: &dyn std::fmt::Display| {
            let given = describe_type(&head.headers);
            ErrorKind::Malformed(format!("HTTP {} with {given}: {cause}", head.status))
        };
        if has_type(&head.headers, "text/html") {
            return Err(not_mcp(&"it is a web page"));
        }
        let bytes = body.collect(self.link.settings.max_message_bytes).await?;
        if !bytes.is_empty() {
            decode(&bytes, &mut self.queue).map_err(|error| not_mcp(&error))?;
        }
        let is_reply = |message| matches!(message, &Received::ForRequest(Inbound::Reply { .. }));
        if self.queue.iter().any(is_reply) { Ok(()) } else { Err(not_mcp(&"it holds no reply")) }
    }

    async fn read_event(&mut self) -> Result<(), ErrorKind> {
        let Some(stream) = &mut self.stream else { return Ok(()) };
        let end = match stream.events.next().await {
            Ok(Some(event)) if event.name == "endpoint" => {
                return Err(ErrorKind::malformed("it speaks the older HTTP+SSE transport"));
            }
            Ok(Some(event)) => {
                stream.fruitless = 0;
                if is_message(&event) {
                    stream.rubbish = decode(&event.data, &mut self.queue).err();
                }
                return Ok(());
            }
            Err(error @ (HttpError::TooLarge(_) | HttpError::Crowded(_))) => {
                return Err(error.into());
            }
            Err(error) => error.into(),
            Ok(None) => match stream.rubbish.take() {
                Some(rubbish) => ErrorKind::malformed(rubbish),
                None => ErrorKind::Closed("its event stream ended".into()),
            },
        };
        let resumed = Box::pin(stream.resume(&self.link, &self.remote, &self.outbound));
        if resumed.await { Ok(()) } else { Err(end) }
    }
}

impl Stream {
    /// Asks for the rest of the stream, which does not repeat the request. Why that fails says
    /// nothing about the request, so it is not passed on.
    async fn resume(&mut self, link: &Link, remote: &Remote, outbound: &Outbound) -> bool {
        if link.is_modern() || self.events.last_id().is_none() {
            return false;
        }
        while self.fruitless < MAX_FRUITLESS_RESUMPTIONS {
            self.fruitless += 1;
            let delay = self.events.retry().unwrap_or(RESUME_DELAY * self.fruitless);
            tokio::time::sleep(delay.max(MIN_RESUME_DELAY)).await;
            let headers = link.get_headers(&outbound.headers, self.events.last_id());
            match remote.ask(&Method::GET, &headers).await.and_then(|body| self.events.attach(body))
            {
                Ok(()) => {
                    self.is_resumed = true;
                    return true;
                }
                Err(ErrorKind::Http(_)) => {}
                Err(_) => break,
            }
        }
        false
    }
}
