//! Finds how a server can be spoken to: `server/discover`, then `initialize`, then HTTP+SSE.

use std::sync::Arc;

use mcp_proto::Revision;

use super::handshake::{Session, best_offered, discover, initialize, older_revision, within};
use crate::{
    Command, ErrorKind, HttpError, Transport,
    link::{Link, Outbound, Remote},
    settings::Settings,
};

pub(super) enum Endpoint {
    Url(Arc<Remote>),
    Command(Command),
}

pub(super) struct Negotiation<'a> {
    endpoint: &'a Endpoint,
    settings: &'a Arc<Settings>,
    outbound: Arc<Outbound>,
    /// The process that earlier attempts spoke to.
    process: Option<Arc<Link>>,
}

impl<'a> Negotiation<'a> {
    pub(super) fn new(
        endpoint: &'a Endpoint,
        settings: &'a Arc<Settings>,
        outbound: Arc<Outbound>,
    ) -> Self {
        Self { endpoint, settings, outbound, process: None }
    }

    pub(super) async fn run(mut self) -> Result<Session, ErrorKind> {
        let session = match self.endpoint {
            Endpoint::Url(remote) if self.settings.discovery => self.recall(remote).await?,
            _ => self.probe().await?,
        };
        // Servers put questions on the GET stream, and drop them if it is not open.
        if self.settings.elicitation && session.link.has_session() {
            session.link.listen().await;
        }
        Ok(session)
    }

    /// Starts with what worked last time for this URL.
    async fn recall(&mut self, remote: &Remote) -> Result<Session, ErrorKind> {
        let known = remote.given.client.legacy_urls();
        if let Some(transport) = known.get(&remote.given.url) {
            match self.initialize(transport == Transport::HttpSse).await {
                Err(error) if is_rejection(&error) => known.set(&remote.given.url, None),
                attempt => return attempt,
            }
        }
        let session = self.probe().await?;
        known.set(
            &remote.given.url,
            Some(session.server.transport).filter(|_| !session.link.is_modern()),
        );
        Ok(session)
    }

    async fn probe(&mut self) -> Result<Session, ErrorKind> {
        if !self.settings.discovery {
            return self.legacy().await;
        }
        let probe = match within(self.settings.timeouts.probe, self.discover()).await {
            Err(error) if !is_conclusive(&error) => error,
            outcome => return outcome,
        };
        let error = match self.legacy().await {
            Err(error) if is_rejection(&error) => error,
            outcome => return outcome,
        };
        let is_modern = error.rpc().is_some_and(|error| error.is_modern());
        match probe {
            // A server that takes only modern requests has said what is wrong with ours.
            ErrorKind::Unauthorized(_) => Err(probe),
            // It may only have been slow to wake.
            _ if is_modern || matches!(probe, ErrorKind::Http(HttpError::Timeout(_))) => {
                let again = within(self.settings.timeouts.handshake, self.discover()).await;
                again.map_err(|again| if is_modern { again } else { error })
            }
            _ => Err(error),
        }
    }

    async fn legacy(&mut self) -> Result<Session, ErrorKind> {
        let error = match self.initialize(false).await {
            Err(error) if is_rejection(&error) => error,
            outcome => return outcome,
        };
        match self.endpoint {
            Endpoint::Url(_) if may_be_http_sse(&error) => {
                // A GET that is simply turned away adds nothing to what the POST was told.
                self.initialize(true).await.map_err(|sse| match sse {
                    ErrorKind::NoEventStream(_) => error,
                    sse if sse.status().is_some() => error,
                    sse => sse,
                })
            }
            _ => Err(error),
        }
    }

    async fn discover(&mut self) -> Result<Session, ErrorKind> {
        let link = match self.endpoint {
            Endpoint::Url(remote) => self.streamable(remote.clone()),
            Endpoint::Command(command) => self.process(command)?,
        };
        discover(&link, &self.outbound).await
    }

    /// Proposes each legacy revision in turn, from the newest, until one is not refused.
    async fn initialize(&mut self, over_sse: bool) -> Result<Session, ErrorKind> {
        let (mut proposed, mut first) = (Revision::LATEST_LEGACY, None);
        loop {
            let error = match self.propose(proposed, over_sse).await {
                Err(error) if is_rejection(&error) => error,
                outcome => return outcome,
            };
            let older = older_revision(&error, proposed);
            let first = first.get_or_insert(error);
            proposed = older.ok_or_else(|| first.clone())?;
        }
    }

    /// Over HTTP each attempt starts from nothing.
    async fn propose(&mut self, revision: Revision, over_sse: bool) -> Result<Session, ErrorKind> {
        let limit = self.settings.timeouts.handshake;
        let link = match self.endpoint {
            Endpoint::Url(remote) if over_sse => {
                let (remote, settings) = (remote.for_session(), self.settings.clone());
                within(limit, Link::open_sse(&remote, settings, &self.outbound.headers)).await?
            }
            Endpoint::Url(remote) => self.streamable(remote.for_session().into()),
            Endpoint::Command(command) => self.process(command)?,
        };
        within(limit, initialize(&link, revision, &self.outbound)).await
    }

    fn streamable(&self, remote: Arc<Remote>) -> Arc<Link> {
        Link::streamable(remote, self.settings.clone(), &self.outbound.headers)
    }

    /// A process is kept unless the last attempt killed it.
    fn process(&mut self, command: &Command) -> Result<Arc<Link>, ErrorKind> {
        let link = match self.process.take().filter(|link| !link.is_retired()) {
            Some(link) => link,
            None => Link::open_stdio(command, self.settings.clone())?,
        };
        Ok(self.process.insert(link).clone())
    }
}

/// Whether a failed probe shows that the older ways would fail too.
fn is_conclusive(error: &ErrorKind) -> bool {
    match error {
        ErrorKind::Http(error) => error.is_connect(),
        ErrorKind::Rpc { error: rpc, .. } => {
            rpc.is_modern() && best_offered(error).is_none_or(|revision| revision.is_modern())
        }
        ErrorKind::Spawn { .. } | ErrorKind::Revision(_) => true,
        _ => false,
    }
}

/// Whether the server is there, and might take another kind of greeting.
fn is_rejection(error: &ErrorKind) -> bool {
    matches!(
        error,
        ErrorKind::Rpc { .. }
            | ErrorKind::Status { .. }
            | ErrorKind::Malformed(_)
            | ErrorKind::Unreadable(_)
            | ErrorKind::NoEventStream(_)
            | ErrorKind::Http(HttpError::Broken(_))
    )
}

/// Whether a rejection of `initialize` could come from a server that takes no POST at this URL.
fn may_be_http_sse(error: &ErrorKind) -> bool {
    match (error.rpc(), error.status().map(u16::from)) {
        (_, Some(429 | 502..)) => false,
        (Some(rpc), status) => status.is_some() && !rpc.is_modern(),
        (None, _) => true,
    }
}
