//! Replacing an account's tokens: one refresher across all replicas, and stored before use.
//!
//! Many issuers take a refresh token once, and end the grant if they see it again. So a refresh
//! holds a lease in the account's record, runs in a task that no caller can cancel, and holds on
//! to its result for as long as the store might come back.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use tokio::{
    sync::OwnedMutexGuard,
    time::{sleep, timeout},
};

use super::{
    LiveAccount, Shortfall,
    account::{Account, Setback, Token},
};
use crate::{
    Error, Result, Workspace,
    connectors::HasConnectors,
    connectors::{Connector, LiveConnector},
    error::Conflict,
    limits::{LEASE, REFRESH_WAIT},
    ports::{AuthorizerError, Expect, Fault, Issued, Occasion, Transaction},
    records::Stored,
};

const POLL: Duration = Duration::from_millis(100);
/// After a failure, an issuer is left alone for this long, doubling with each further one.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(16);
/// How long new tokens are kept in memory for a store that is down; during shutdown, [`LEASE`].
const STORING_TIME: Duration = Duration::from_secs(60 * 60);

type Renewed = Result<Arc<Token>, Shortfall>;

/// One attempt to replace the token whose serial is `stale`.
struct Refresh {
    workspace: Workspace,
    connector: Connector,
    account: Arc<LiveAccount>,
    stale: Option<u64>,
    challenge: Option<String>,
}

impl Workspace {
    /// A token other than the one whose serial is `stale`.
    pub(super) async fn refresh(
        &self,
        connector: &LiveConnector,
        account: &Arc<LiveAccount>,
        stale: Option<u64>,
        challenge: Option<&str>,
    ) -> Renewed {
        let waiting = async {
            let turn = account.turn.clone().lock_owned().await;
            if let Some(known) = account.outcome(stale, turn.as_ref()) {
                return known;
            }
            let refresh = Refresh::new(self, connector, account, stale, challenge);
            self.service.0.tasks.spawn(refresh.run(turn)).await.map_err(Error::from)?
        };
        let late = |_| Shortfall::failed("the refresh is taking too long; try again shortly");
        timeout(REFRESH_WAIT, waiting).await.map_err(late)?
    }

    pub(super) fn refresh_in_background(
        &self,
        connector: &LiveConnector,
        account: &Arc<LiveAccount>,
        stale: u64,
    ) {
        if let Ok(turn) = account.turn.clone().try_lock_owned()
            && account.outcome(Some(stale), turn.as_ref()).is_none()
        {
            let refresh = Refresh::new(self, connector, account, Some(stale), None);
            self.service.0.tasks.spawn(refresh.run(turn));
        }
    }
}

impl LiveAccount {
    /// What an earlier turn has already made of `stale`.
    fn outcome(&self, stale: Option<u64>, setback: Option<&Setback>) -> Option<Renewed> {
        let newer = self.token.load_full().filter(|token| Some(token.serial) != stale);
        let recent = setback.filter(|setback| Instant::now() < setback.retry_at);
        newer.map(Ok).or_else(|| recent.map(|setback| Err(setback.shortfall.clone())))
    }
}

impl Refresh {
    fn new(
        workspace: &Workspace,
        connector: &LiveConnector,
        account: &Arc<LiveAccount>,
        stale: Option<u64>,
        challenge: Option<&str>,
    ) -> Self {
        Self {
            workspace: workspace.clone(),
            connector: connector.record.value.clone(),
            account: account.clone(),
            stale,
            challenge: challenge.map(str::to_owned),
        }
    }

    async fn run(self, mut turn: OwnedMutexGuard<Option<Setback>>) -> Renewed {
        let renewed = self.renew().await;
        *turn = match &renewed {
            Ok(token) => {
                self.account.token.store(Some(token.clone()));
                None
            }
            Err(shortfall) => {
                let in_a_row = turn.as_ref().map_or(0, |earlier| earlier.in_a_row + 1);
                if in_a_row == 0 {
                    let (workspace, connector) = (self.workspace.name(), self.connector.name());
                    tracing::warn!(workspace, connector, %shortfall, "a token was not refreshed");
                }
                let pause = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(in_a_row));
                let retry_at = Instant::now() + pause.min(LONGEST_PAUSE);
                Some(Setback { shortfall: shortfall.clone(), in_a_row, retry_at })
            }
        };
        renewed
    }

    async fn renew(&self) -> Renewed {
        let (service, scope) = (&self.workspace.service, self.workspace.name());
        let claim = rand::random();
        let stored = loop {
            let (mut stored, now) = (self.load().await?, Timestamp::now());
            let token = Token::of(service, &stored)?;
            match (token, &stored.ended) {
                (Some(token), _) if Some(token.serial) != self.stale && !token.has_expired(now) => {
                    return Ok(token);
                }
                (_, Some(reason)) => return Err(Shortfall::sign_in(reason)),
                _ => {}
            }
            if stored.lease.is_some_and(|(_, until)| now < until) {
                sleep(POLL).await;
                continue;
            }
            stored.lease = Some((claim, now + LEASE));
            match service.store().save(scope, &mut stored).await {
                Err(error) if error.is_stale() => {}
                claimed => break claimed.map(|()| stored.value)?,
            }
        };
        let keep = |account: &mut Account, until| {
            let lease = account.lease.as_mut().filter(|(holder, _)| *holder == claim);
            lease.map(|lease| lease.1 = until).is_some()
        };
        let renewing = async {
            service
                .store()
                .keep_leased(self.workspace.clock(), scope, &stored.holder.key(), keep)
                .await;
            std::future::pending().await
        };
        let answer = tokio::select! {
            answer = self.ask_issuer(&stored) => answer,
            never = renewing => never,
        };
        let settled = self.settle_patiently(&stored, claim, &answer).await?;
        match (answer, settled.ended.clone()) {
            (Err(_), Some(reason)) => Err(Shortfall::sign_in(reason)),
            (Err(error), None) => Err(Shortfall::failed(error)),
            (Ok(_), _) => Token::of(service, &settled)?.ok_or_else(Shortfall::not_signed_in),
        }
    }

    /// The account as it is stored now. If the app gets its own tokens, this makes it.
    async fn load(&self) -> Result<Stored<Account>, Shortfall> {
        let (workspace, holder) = (&self.workspace, &self.account.holder);
        let changed = || Shortfall::failed("the sign-in has just changed; call again");
        loop {
            let stored = workspace.stored_account(&self.connector, holder).await?;
            match (stored, &self.account.id) {
                (Some(stored), id) if id.as_ref().is_none_or(|id| *id == stored.id) => {
                    return Ok(stored);
                }
                (_, Some(_)) => return Err(changed()),
                (_, None) => {}
            }
            workspace.service.0.directory.verify().await?;
            let latest = workspace.service.0.directory.get(workspace.name()).await?;
            let terms = latest.connector(&holder.connector)?.record.terms();
            let terms = terms.filter(|_| terms == self.connector.terms()).ok_or_else(changed)?;
            let requires = vec![(workspace.name().into(), latest.version)];
            let mut transaction = Transaction { requires, ..Transaction::default() };
            let account = Account::new(holder.clone(), terms, None);
            transaction.put(workspace.name(), &account, Expect::Absent);
            match workspace.service.store().commit(transaction).await.map_err(Error::from) {
                Err(error) if error.is_stale() => sleep(POLL).await,
                made => drop(made?),
            }
        }
    }

    async fn ask_issuer(&self, stored: &Account) -> Result<Issued, AuthorizerError> {
        let failed = |error: Error| AuthorizerError::failed(Fault::Service, error.for_caller());
        let (workspace, connector) = (&self.workspace, &self.connector);
        let (url, auth, _) = connector.oauth().map_err(failed)?;
        let authorizer = workspace.service.authorizer().map_err(failed)?;
        if let Some(issued) = stored.tokens.as_ref().filter(|_| !auth.is_unattended()) {
            return match authorizer.refresh(auth, issued).await {
                Err(AuthorizerError::ClientRejected { message }) if issued.client.is_dynamic => {
                    let id = Some(&*issued.client.id);
                    workspace.forget_client(connector, id).await.map_err(failed)?;
                    Err(AuthorizerError::Ended { message })
                }
                answer => answer,
            };
        }
        let challenge = match &self.challenge {
            None => workspace.provoke_challenge(connector).await,
            given => given.clone(),
        };
        let known = workspace.known_client(connector).await.map_err(failed)?;
        let (challenge, client) = (challenge.as_deref(), known.as_ref());
        let occasion = Occasion { url, auth, challenge, client, replaces: stored.tokens.as_ref() };
        let issued = authorizer.obtain(occasion, None).await?;
        workspace.remember_client(connector, client, &issued.client).await.map_err(failed)?;
        Ok(issued)
    }

    async fn settle_patiently(
        &self,
        before: &Account,
        claim: u64,
        answer: &Result<Issued, AuthorizerError>,
    ) -> Result<Account, Shortfall> {
        let began = Instant::now();
        loop {
            let is_stopping = self.workspace.service.0.tasks.stopping().is_cancelled();
            let patience = if is_stopping || answer.is_err() { LEASE } else { STORING_TIME };
            match self.settle(before, claim, answer).await {
                Err(error) if error.is_internal() && began.elapsed() < patience => {
                    sleep(POLL).await
                }
                settled => return Ok(settled?),
            }
        }
    }

    /// Stores the issuer's answer, and gives up the lease.
    async fn settle(
        &self,
        before: &Account,
        claim: u64,
        answer: &Result<Issued, AuthorizerError>,
    ) -> Result<Account> {
        let (workspace, store) = (&self.workspace, self.workspace.service.store());
        let stored = store.load::<Account>(workspace.name(), &before.holder.key()).await?;
        let mut stored = match stored {
            Some(stored) if stored.id == before.id => stored,
            other => {
                // A sign-out has revoked only the old tokens. After a new sign-in nothing is
                // revoked, because some issuers would end that too.
                if let (Ok(issued), None) = (answer, other.and_then(|other| other.value.tokens)) {
                    workspace.revoke_later(&before.holder, issued).await?;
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
            Err(AuthorizerError::Ended { message: cause })
                if is_ours && self.account.id.is_some() =>
            {
                stored.ended = Some(format!("the sign-in has ended: {cause}"));
            }
            Err(_) => {}
        }
        store.save(workspace.name(), &mut stored).await?;
        Ok(stored.value)
    }
}
