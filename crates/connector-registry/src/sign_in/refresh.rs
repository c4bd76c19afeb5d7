//! Replacing a grant's tokens: one refresher across all replicas, and stored before use.
//!
//! Many issuers take a refresh token once, and end the grant if they see it again. So a refresh
//! holds a lease in the grant's record, runs in a task that no caller can cancel, and holds on
//! to its result for as long as the store might come back.

use std::{sync::Arc, time::Duration};

use connector_directory::Caller;
use connector_model::{
    Error, Result,
    error::Conflict,
    limits::{LEASE, REFRESH_WAIT},
    ports::{AuthorizerError, Expect, Fault, Issued},
    records::Stored,
};
use tokio::{
    sync::OwnedMutexGuard,
    time::{sleep, timeout},
};

use super::{
    LiveGrant, forget_client,
    grant::{self, FailedRefresh, Grant, Token},
    history::History,
    revocation::Revocation,
};
use crate::{
    client::{Client, CredentialError},
    connectors::LiveConnector,
    tenant::Tenant,
};

const POLL: Duration = Duration::from_millis(100);
/// After a failure, an issuer is left alone for this long, doubling with each further one.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(16);
/// How long new tokens are kept in memory for a store that is down; during shutdown, [`LEASE`].
const STORING_TIME: Duration = Duration::from_secs(60 * 60);

type Renewed = Result<Arc<Token>, CredentialError>;

/// One attempt to replace the token whose serial is `stale`.
pub(super) struct Refresh {
    tenant: Tenant,
    connector: Arc<LiveConnector>,
    grant: Arc<LiveGrant>,
    stale: Option<u64>,
    challenge: Option<String>,
}

impl Refresh {
    pub(super) fn new(
        client: &Client,
        grant: &Arc<LiveGrant>,
        stale: Option<u64>,
        challenge: Option<&str>,
    ) -> Self {
        Self {
            // It outlives its caller, and must be stored even if that one's key is revoked.
            tenant: client.tenant.acting_for(&Caller::system()),
            connector: client.connector.clone(),
            grant: grant.clone(),
            stale,
            challenge: challenge.map(str::to_owned),
        }
    }

    /// A token other than the stale one.
    pub(super) async fn wait(self) -> Renewed {
        let waiting = async {
            let last = self.grant.refreshing.clone().lock_owned().await;
            if let Some(known) = self.known_outcome(last.as_ref()) {
                return known;
            }
            let tasks = self.tenant.registry.0.tasks.clone();
            tasks.spawn(self.run(last)).await.map_err(Error::from)?
        };
        let late = |_| CredentialError::failed("the refresh is taking too long; try again shortly");
        timeout(REFRESH_WAIT, waiting).await.map_err(late)?
    }

    /// Refreshes in the background, unless that is under way or has just been tried.
    pub(super) fn start(self) {
        if let Ok(last) = self.grant.refreshing.clone().try_lock_owned()
            && self.known_outcome(last.as_ref()).is_none()
        {
            self.tenant.registry.0.tasks.clone().spawn(self.run(last));
        }
    }

    /// What an earlier refresh has already made of the stale token.
    fn known_outcome(&self, last: Option<&FailedRefresh>) -> Option<Renewed> {
        let newer = self.grant.token.load_full().filter(|token| Some(token.serial) != self.stale);
        let recent = last.filter(|last| self.tenant.now() < last.retry_at);
        newer.map(Ok).or_else(|| recent.map(|last| Err(last.error.clone())))
    }

    async fn run(self, mut last: OwnedMutexGuard<Option<FailedRefresh>>) -> Renewed {
        let renewed = self.renew().await;
        *last = match &renewed {
            Ok(token) => {
                self.grant.token.store(Some(token.clone()));
                None
            }
            Err(error) => {
                let in_a_row = last.as_ref().map_or(0, |earlier| earlier.in_a_row + 1);
                if in_a_row == 0 {
                    let (workspace, connector) = (self.tenant.name(), self.connector.name());
                    tracing::warn!(workspace, connector, %error, "a token was not refreshed");
                }
                let pause = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(in_a_row));
                let retry_at = self.tenant.now() + pause.min(LONGEST_PAUSE);
                Some(FailedRefresh { error: error.clone(), in_a_row, retry_at })
            }
        };
        renewed
    }

    async fn renew(&self) -> Renewed {
        let (tenant, store) = (&self.tenant, self.tenant.store());
        let claim = rand::random();
        let stored = loop {
            let (mut stored, now) = (self.load().await?, tenant.now());
            match (Token::of(&tenant.registry, &stored)?, &stored.ended) {
                // Another replica has done it.
                (Some(token), _) if Some(token.serial) != self.stale && !token.has_expired(now) => {
                    return Ok(token);
                }
                (_, Some(reason)) => return Err(CredentialError::sign_in(reason)),
                _ => {}
            }
            if stored.lease.is_some_and(|(_, until)| now < until) {
                sleep(POLL).await;
                continue;
            }
            stored.lease = Some((claim, now + LEASE));
            match store.save(tenant.name(), &mut stored).await {
                Err(error) if error.is_stale() => {}
                claimed => break claimed.map(|()| stored.value)?,
            }
        };
        let keep = |grant: &mut Grant, until| {
            let lease = grant.lease.as_mut().filter(|(holder, _)| *holder == claim);
            lease.map(|lease| lease.1 = until).is_some()
        };
        // Losing the lease does not stop the request: its answer may be the only good token left.
        let renewing = async {
            store.keep_leased(tenant.clock(), tenant.name(), &stored.holder.key(), keep).await;
            std::future::pending().await
        };
        let answer = tokio::select! {
            answer = self.ask_issuer(&stored) => answer,
            never = renewing => never,
        };
        let settled = self.settle_patiently(&stored, claim, &answer).await?;
        match (answer, settled.ended.clone()) {
            (Err(_), Some(reason)) => Err(CredentialError::sign_in(reason)),
            (Err(error), None) => Err(CredentialError::failed(error)),
            (Ok(_), _) => {
                Token::of(&tenant.registry, &settled)?.ok_or_else(CredentialError::not_signed_in)
            }
        }
    }

    /// The grant as it is stored now. If the app gets its own tokens, this makes it.
    async fn load(&self) -> Result<Stored<Grant>, CredentialError> {
        let (connector, holder) = (&self.connector.record, &self.grant.holder);
        let changed = || CredentialError::failed(Conflict::SignInReplaced);
        loop {
            match (grant::load(&self.tenant, connector, holder).await?, &self.grant.id) {
                (Some(stored), id) if id.as_ref().is_none_or(|id| *id == stored.id) => {
                    return Ok(stored);
                }
                (_, Some(_)) => return Err(changed()),
                (_, None) => {}
            }
            self.tenant.directory.verify().await?;
            let latest = self.tenant.refreshed().await?;
            let terms = latest.connector(&holder.connector)?.record.terms();
            let terms = terms.filter(|_| terms == connector.terms()).ok_or_else(changed)?;
            let mut transaction = latest.transaction();
            let grant = Grant::new(holder.clone(), terms, None, latest.now());
            transaction.put(latest.name(), &grant, Expect::Absent);
            match latest.store().commit(transaction).await.map_err(Error::from) {
                Err(error) if error.is_stale() => sleep(POLL).await,
                made => drop(made?),
            }
        }
    }

    async fn ask_issuer(&self, stored: &Grant) -> Result<Issued, AuthorizerError> {
        let failed = |error: Error| AuthorizerError::failed(Fault::Service, error.for_caller());
        let (tenant, connector) = (&self.tenant, &self.connector.record);
        let (url, auth, _) = connector.oauth().map_err(failed)?;
        let authorizer = tenant.registry.authorizer().map_err(failed)?;
        if let Some(issued) = stored.tokens.as_ref().filter(|_| !auth.is_unattended()) {
            return match authorizer.refresh(auth, issued).await {
                Err(AuthorizerError::ClientRejected { message }) if issued.client.is_dynamic => {
                    let id = Some(&*issued.client.id);
                    forget_client(tenant, connector, id).await.map_err(failed)?;
                    Err(AuthorizerError::Ended { message })
                }
                answer => answer,
            };
        }
        let history =
            History::new(tenant, connector, self.challenge.clone(), stored.tokens.clone());
        let history = history.await.map_err(failed)?;
        let issued = authorizer.obtain(history.occasion(url, auth), None).await?;
        history.remember(tenant, connector, &issued.client).await.map_err(failed)?;
        Ok(issued)
    }

    async fn settle_patiently(
        &self,
        before: &Grant,
        claim: u64,
        answer: &Result<Issued, AuthorizerError>,
    ) -> Result<Grant> {
        let began = self.tenant.now();
        loop {
            let is_stopping = self.tenant.registry.0.tasks.stopping().is_cancelled();
            let patience = if is_stopping || answer.is_err() { LEASE } else { STORING_TIME };
            match self.settle(before, claim, answer).await {
                Err(error) if error.is_internal() && self.tenant.now() < began + patience => {
                    sleep(POLL).await;
                }
                settled => return settled,
            }
        }
    }

    /// Stores the issuer's answer, and gives up the lease.
    async fn settle(
        &self,
        before: &Grant,
        claim: u64,
        answer: &Result<Issued, AuthorizerError>,
    ) -> Result<Grant> {
        let (workspace, store) = (self.tenant.name(), self.tenant.store());
        let mut stored = match store.load::<Grant>(workspace, &before.holder.key()).await? {
            Some(stored) if stored.id == before.id => stored,
            other => {
                // A sign-out has revoked only the old tokens. After a new sign-in nothing is
                // revoked, because some issuers would end that too.
                if let (Ok(issued), None) = (answer, other.and_then(|other| other.value.tokens)) {
                    let (holder, now) = (before.holder.clone(), self.tenant.now());
                    let revocation = Revocation::new(holder, issued.clone(), now);
                    store.put(workspace, &revocation, Expect::Anything).await?;
                }
                return Err(Conflict::SignInReplaced.into());
            }
        };
        // An earlier try committed without saying so, or another replica took over and succeeded.
        if stored.serial != before.serial {
            return Ok(stored.value);
        }
        let is_ours = stored.lease.take_if(|(holder, _)| *holder == claim).is_some();
        match answer {
            Ok(issued) => {
                (stored.tokens, stored.ended) = (Some(issued.clone()), None);
                (stored.serial, stored.lease) = (rand::random(), None);
            }
            Err(AuthorizerError::Ended { message }) if is_ours && self.grant.id.is_some() => {
                stored.ended = Some(format!("the sign-in has ended: {message}"));
            }
            Err(_) => {}
        }
        store.save(workspace, &mut stored).await?;
        Ok(stored.value)
    }
}
