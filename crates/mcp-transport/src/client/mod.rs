//! The MCP client.

mod builder;
mod calls;
mod handshake;
mod list;
mod negotiate;
mod questions;
mod sessions;
mod sources;

use std::{sync::Arc, time::Duration};

pub use builder::ClientBuilder;
use handshake::{Session, within};
use http::HeaderMap;
use mcp_proto::Digest;
use negotiate::Endpoint;
use parking_lot::Mutex;
pub use sources::{ArgumentSource, HeaderSource, Purpose, SourceError, TokenSource};

use crate::{Error, ErrorKind, ServerInfo, link::Outbound};

/// How often one request is made again with a renewed token.
const MAX_RENEWALS: usize = 2;

/// One session with one MCP server, of any revision. Give each user and credential its own.
///
/// Making one does no I/O: the handshake happens on first use, and again when the session is lost
/// or the server changes era. Dropping it ends the session.
pub struct Client {
    sessions: sessions::Sessions,
    sources: sources::Sources,
    questions: Arc<questions::Questions>,
    /// The fingerprint of the tools last seen.
    listed: Mutex<Option<Digest>>,
}

impl Client {
    /// Starts a client. Finish with [`ClientBuilder::http`] or [`ClientBuilder::stdio`].
    pub fn builder() -> ClientBuilder {
        ClientBuilder::default()
    }

    /// Shakes hands now, unless that has happened. `headers` go with each request.
    pub async fn connect(&self, headers: &HeaderMap) -> Result<ServerInfo, Error> {
        let connect = |outbound: Arc<Outbound>| async move {
            Ok(Arc::unwrap_or_clone(self.sessions.get(&outbound.headers).await?.server))
        };
        self.run(headers, Purpose::default(), self.sessions.settings.timeouts.list, connect).await
    }

    /// Ends the session as dropping would, but waits until a legacy server has been told.
    pub async fn close(self) {
        if let Some(farewell) = self.sessions.take().and_then(|session| session.link.farewell()) {
            farewell.await;
        }
    }

    /// Runs `operation` with its credentials and deadline, and says what its failure means.
    async fn run<T, F: Future<Output = Result<T, ErrorKind>>>(
        &self,
        given: &HeaderMap,
        purpose: Purpose<'_>,
        limit: Duration,
        operation: impl Fn(Arc<Outbound>) -> F,
    ) -> Result<T, Error> {
        let mut latest: Option<Arc<Outbound>> = None;
        let attempts = async {
            let mut renewals = 0..MAX_RENEWALS;
            loop {
                let outbound = Outbound::new(self.sources.headers(given, purpose).await?);
                let earlier = latest.replace(outbound.clone());
                outbound.sent.set(earlier.is_some_and(|earlier| earlier.sent.get()));
                match operation(outbound).await {
                    Err(error)
                        if renewals.next().is_some() && self.sources.renew(&error).await? => {}
                    outcome => return outcome,
                }
            }
        };
        within(limit, attempts).await.map_err(|kind| {
            let headers = latest.as_ref().map_or(given, |outbound| &outbound.headers);
            let was_sent = latest.as_ref().is_some_and(|outbound| outbound.sent.get());
            Error::new(kind, was_sent, &self.secrets(headers))
        })
    }

    /// Whatever the server was given that must not show in an error, longest first.
    fn secrets(&self, headers: &HeaderMap) -> Vec<String> {
        let mut secrets = match &self.sessions.endpoint {
            Endpoint::Url(remote) => remote.secrets(),
            Endpoint::Command(command) => command.env.values().cloned().collect(),
        };
        for value in headers.values().map(|value| String::from_utf8_lossy(value.as_bytes())) {
            // A credential may be echoed without its scheme.
            secrets.extend(value.split_once(' ').map(|(_, credential)| credential.to_owned()));
            secrets.push(value.into_owned());
        }
        secrets.sort_unstable_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets
    }
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}
