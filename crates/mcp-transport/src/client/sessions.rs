//! The client's current session, opened once for all who wait for it.

use std::{sync::Arc, time::Duration};

use http::HeaderMap;
use parking_lot::RwLock;
use tokio::time::Instant;

use super::{
    handshake::{Session, within},
    negotiate::{Endpoint, Negotiation},
};
use crate::{
    ErrorKind, Resend,
    backoff::Backoff,
    link::{Exchange, Link, Outbound, Request},
    settings::Settings,
};

/// A request waits this long for a process's next start, and beyond it fails at once.
const MAX_RESTART_WAIT: Duration = Duration::from_secs(2);

pub(super) struct Sessions {
    pub(super) endpoint: Endpoint,
    pub(super) settings: Arc<Settings>,
    current: RwLock<Option<Session>>,
    attempts: tokio::sync::Mutex<Attempts>,
}

#[derive(Default)]
struct Attempts {
    /// When the last one failed, and why.
    failure: Option<(Instant, ErrorKind)>,
    /// When a process was last started, and how long after that the next may be.
    start: Option<(Instant, Duration)>,
    backoff: Backoff,
}

impl Sessions {
    pub(super) fn new(endpoint: Endpoint, settings: Settings) -> Self {
        let (current, attempts) = Default::default();
        Self { endpoint, settings: Arc::new(settings), current, attempts }
    }

    pub(super) async fn get(&self, headers: &HeaderMap) -> Result<Session, ErrorKind> {
        match self.live() {
            Some(session) => Ok(session),
            None => Box::pin(self.open(headers)).await,
        }
    }

    pub(super) fn current(&self) -> Option<Session> {
        self.current.read().clone()
    }

    pub(super) fn take(&self) -> Option<Session> {
        self.current.write().take()
    }

    /// Runs `attempt` on the current session. If that turns out to be gone, it runs once more on a
    /// new one, provided that it may be resent or was never sent.
    pub(super) async fn with<T, F: Future<Output = Result<T, ErrorKind>>>(
        &self,
        resend: Resend,
        outbound: &Outbound,
        attempt: impl Fn(Session) -> F,
    ) -> Result<T, ErrorKind> {
        let mut is_first = true;
        loop {
            let session = self.get(&outbound.headers).await?;
            let link = &session.link;
            // A 404 to a write would leave its outcome in doubt, so a ping finds that out first.
            let needs_check = is_first && resend == Resend::Never && link.has_session();
            let checked =
                if needs_check { Box::pin(self.check(link, outbound)).await } else { Ok(()) };
            let outcome = match checked {
                Ok(()) => attempt(session.clone()).await,
                Err(error) => Err(error),
            };
            let Err(error) = outcome else { return outcome };
            let is_outdated = link.retire_for(&error);
            let may_retry = if outbound.sent.get() {
                is_outdated && resend == Resend::Allowed
            } else {
                link.is_retired()
            };
            if !(may_retry && std::mem::take(&mut is_first)) {
                // A proxy can say this after a write ran. A read that hears it twice has another fault.
                let is_expiry = is_outdated && link.has_session() && resend == Resend::Never;
                return Err(match error.status() {
                    Some(status) if is_expiry => ErrorKind::SessionExpired(status),
                    _ => error,
                });
            }
        }
    }

    async fn check(&self, link: &Arc<Link>, outbound: &Outbound) -> Result<(), ErrorKind> {
        let ping = Exchange::new(link, Request::Ping, &Outbound::new(outbound.headers.clone()))?;
        let reply = within(self.settings.timeouts.handshake, ping.reply()).await;
        match reply {
            // A server without `ping` has still shown that it knows the session.
            Err(error) if error.rpc().is_some() && !link.retire_for(&error) => Ok(()),
            reply => reply.map(drop),
        }
    }

    fn live(&self) -> Option<Session> {
        self.current().filter(|session| !session.link.is_retired())
    }

    async fn open(&self, headers: &HeaderMap) -> Result<Session, ErrorKind> {
        let asked = Instant::now();
        let mut attempts = self.attempts.lock().await;
        if let Some(session) = self.live() {
            return Ok(session);
        }
        // Those who waited share a failure, unless their own credential might do better.
        if let Some((failed, error)) = &attempts.failure
            && *failed > asked
            && !matches!(error, ErrorKind::Unauthorized(_))
        {
            return Err(error.clone());
        }
        if matches!(self.endpoint, Endpoint::Command(_)) {
            self.pace_restart(&mut attempts).await?;
        }
        let outbound = Outbound::new(headers.clone());
        let opened = Negotiation::new(&self.endpoint, &self.settings, outbound).run().await;
        attempts.failure = opened.as_ref().err().map(|error| (Instant::now(), error.clone()));
        *self.current.write() = opened.as_ref().ok().cloned();
        opened
    }

    async fn pace_restart(&self, attempts: &mut Attempts) -> Result<(), ErrorKind> {
        let mut lasted = Duration::ZERO;
        if let Some((started, pause)) = attempts.start {
            lasted = started.elapsed();
            let wait = pause.saturating_sub(lasted);
            if wait > MAX_RESTART_WAIT {
                let failure = attempts.failure.as_ref().map(|(_, error)| error.clone());
                let cause = failure.or_else(|| Some(self.current.read().as_ref()?.link.cause()));
                let cause = cause.map(|cause| cause.to_string()).unwrap_or_default();
                return Err(ErrorKind::Restarting { cause, wait });
            }
            tokio::time::sleep(wait).await;
        }
        attempts.start = Some((Instant::now(), attempts.backoff.after(lasted)));
        Ok(())
    }
}
