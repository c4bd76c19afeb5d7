//! The streams that a legacy server sends on outside any POST.

use std::{
    sync::{Arc, Weak, atomic::Ordering},
    time::Duration,
};

use http::{HeaderMap, Method, StatusCode};
use tokio::{sync::oneshot, time::Instant};

use super::{
    Link, Remote, Wire,
    events::{Events, is_message},
    headers,
};
use crate::{ErrorKind, HttpError, backoff::Backoff, settings::Settings};

/// Some servers send a stream's head only with its first event, so the wait for it is short.
const OPEN_GRACE: Duration = Duration::from_millis(500);

impl Link {
    /// Opens a server of the HTTP+SSE transport, whose every message comes on one stream.
    pub(crate) async fn open_sse(
        remote: &Remote,
        settings: Arc<Settings>,
        extra: &HeaderMap,
    ) -> Result<Arc<Self>, ErrorKind> {
        let mut events = Events::new(settings.max_message_bytes);
        let headers = headers::for_get(headers::allowed(extra), None);
        events.attach(remote.ask(&Method::GET, &headers).await?)?;
        let endpoint = loop {
            match events.next().await? {
                Some(event) if event.name == "endpoint" => break event.data,
                Some(_) => {}
                None => return Err(ErrorKind::malformed("its event stream names no endpoint")),
            }
        };
        let endpoint = remote.sibling(String::from_utf8_lossy(&endpoint).trim())?;
        let foreign = || ErrorKind::malformed("its endpoint for messages is of another origin");
        let link = Self::new(Wire::Sse(Arc::new(endpoint.ok_or_else(foreign)?)), settings, extra);
        let weak = Arc::downgrade(&link);
        link.spawn(async move {
            let cause = match relay(&weak, &mut events).await {
                Ok(()) => ErrorKind::Closed("its event stream ended".into()),
                Err(error) => error.into(),
            };
            weak.upgrade().inspect(|link| link.fail(cause));
        });
        Ok(link)
    }

    /// Keeps Streamable HTTP's optional GET stream open from now on. Its failure is never fatal.
    pub(crate) async fn listen(self: &Arc<Self>) {
        let Wire::Streamable(remote) = &self.wire else { return };
        if self.is_listening.swap(true, Ordering::Relaxed) {
            return;
        }
        let (tried, first_try) = oneshot::channel();
        let events = Events::new(self.settings.max_message_bytes);
        self.spawn(keep_listening(Arc::downgrade(self), remote.clone(), events, tried));
        let _ = tokio::time::timeout(OPEN_GRACE, first_try).await;
    }
}

async fn keep_listening(
    link: Weak<Link>,
    remote: Arc<Remote>,
    mut events: Events,
    tried: oneshot::Sender<()>,
) {
    let hint = || link.upgrade().inspect(|link| link.hint());
    let mut tried = Some(tried);
    let mut backoff = Backoff::default();
    while let Some(headers) =
        link.upgrade().map(|link| link.get_headers(&link.standing_headers(), events.last_id()))
    {
        let started = Instant::now();
        let response = remote.ask(&Method::GET, &headers).await;
        tried.take();
        match response.and_then(|response| events.attach(response)) {
            // An announcement can be lost on either side of a gap.
            Ok(()) => {
                hint();
                let ended = relay(&link, &mut events).await;
                tracing::debug!(?ended, "the server's GET stream ended");
                events.discard();
                hint();
            }
            Err(error) if error.status() == Some(StatusCode::METHOD_NOT_ALLOWED) => return,
            Err(_) => {}
        }
        let pause = backoff.after(started.elapsed());
        tokio::time::sleep(pause.max(events.retry().unwrap_or_default())).await;
    }
}

/// Passes messages to `link` until the stream or the link ends.
async fn relay(link: &Weak<Link>, events: &mut Events) -> Result<(), HttpError> {
    while let Some(event) = events.next().await? {
        let Some(link) = link.upgrade() else { break };
        if is_message(&event) {
            link.receive(&event.data).await;
        }
    }
    Ok(())
}
