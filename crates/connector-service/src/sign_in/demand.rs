//! Putting a token on a request, and meeting a server's demand for a better one.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use http::header::AUTHORIZATION;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::form_urlencoded;

use super::{AuthScope, account::Holder};
use crate::{
    Caller, Error, Result, Workspace,
    connectors::HasConnectors,
    connectors::{Access, Connector, LiveConnector},
    error::Invalid,
    limits::{LISTING_TIMEOUT, MAX_CHALLENGE_BYTES},
    ports::{Envelope, Expect, Index, UpstreamError},
    records::Record,
};

/// A server that turns down a token within this time of its refresh will not take the next either.
const TRIAL: Duration = Duration::from_secs(30);
const DEMAND_TTL: Duration = Duration::from_secs(24 * 60 * 60);

/// Why a request has no credential that its server would take.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum Shortfall {
    #[error("{reason}")]
    SignIn { reason: String, challenge: Option<String> },
    #[error("{0}")]
    Failed(String),
}

impl Shortfall {
    pub(crate) fn not_signed_in() -> Self {
        Self::sign_in("the server needs a sign-in")
    }

    pub(super) fn sign_in(reason: impl Into<String>) -> Self {
        Self::SignIn { reason: reason.into(), challenge: None }
    }

    pub(crate) fn failed(cause: impl std::fmt::Display) -> Self {
        Self::Failed(format!("no token could be had: {cause}"))
    }
}

impl From<Error> for Shortfall {
    fn from(error: Error) -> Self {
        Self::failed(error.for_caller())
    }
}

/// That a server has asked for a sign-in, for whichever replica begins it.
#[derive(Serialize, Deserialize)]
pub(super) struct Demand {
    holder: Holder,
    /// See [`Connector::epoch`].
    epoch: String,
    pub(super) challenge: Option<String>,
    expires: Timestamp,
}

impl Record for Demand {
    const KIND: &'static str = "sign-in-demand";

    fn key(&self) -> String {
        self.holder.key()
    }

    fn index(&self) -> Index {
        Index { expires: Some(self.expires), ..self.holder.index() }
    }
}

impl Workspace {
    /// Whose account the caller would use. Fails if that is a user's and it acts for none.
    pub(super) fn holder(&self, connector: &Connector) -> Result<Holder> {
        let is_personal = connector.auth_scope() == Some(AuthScope::User);
        let user = self.caller.user().filter(|_| is_personal).cloned();
        if is_personal && user.is_none() {
            let (connector, caller) = (connector.name().into(), self.caller.label().clone());
            return Err(Invalid::PrincipalRequired { connector, caller }.into());
        }
        Ok(Holder { connector: connector.name().into(), user })
    }

    pub(crate) fn require_principal(&self, connector: &Connector) -> Result<()> {
        if connector.spec.auth.is_none() || self.caller.user().is_some() {
            return Ok(());
        }
        self.holder(connector).map(drop)
    }

    /// Adds the account's token, and says whether there is an account.
    pub(crate) async fn present_token(
        &self,
        connector: &LiveConnector,
        access: &Access,
        envelope: &mut Envelope,
    ) -> Result<bool, Shortfall> {
        let Some(account) = self.account(connector, access).await? else { return Ok(false) };
        let now = Timestamp::now();
        let token = match account.token.load_full() {
            Some(token) if !token.has_expired(now) => {
                if token.is_due(now) {
                    self.refresh_in_background(connector, account, token.serial);
                }
                token
            }
            stale => {
                let stale = stale.map(|token| token.serial);
                Box::pin(self.refresh(connector, account, stale, None)).await?
            }
        };
        let authorization = token.presentation.authorization.clone();
        Arc::make_mut(&mut envelope.headers).insert(AUTHORIZATION, authorization);
        envelope.signer.clone_from(&token.presentation.signer);
        envelope.withheld.clone_from(&token.presentation.withheld);
        Ok(true)
    }

    /// Notes that the server took the token of `access`.
    pub(crate) fn token_accepted(connector: &LiveConnector, access: &Access) {
        let account = access.account.as_ref().or_else(|| connector.app_account.get()?.as_ref());
        if let Some(account) = account
            && let Some(token) = &*account.token.load()
            && token.on_trial_since.load().is_some()
        {
            token.on_trial_since.store(None);
        }
    }

    /// Hears that the server turned `sent` down. Succeeds if there is now a better token.
    pub(crate) async fn token_rejected(
        &self,
        connector: &LiveConnector,
        access: &Access,
        sent: &Envelope,
        challenge: Option<&str>,
    ) -> Result<(), Shortfall> {
        let challenge = challenge.filter(|challenge| challenge.len() <= MAX_CHALLENGE_BYTES);
        let mut renewed = self.renew_rejected(connector, access, sent, challenge).await;
        if let Err(Shortfall::SignIn { challenge: slot, .. }) = &mut renewed {
            *slot = challenge.map(str::to_owned);
        }
        renewed
    }

    async fn renew_rejected(
        &self,
        connector: &LiveConnector,
        access: &Access,
        sent: &Envelope,
        challenge: Option<&str>,
    ) -> Result<(), Shortfall> {
        let account =
            self.account(connector, access).await?.ok_or_else(Shortfall::not_signed_in)?;
        let token = account.token.load_full().ok_or_else(Shortfall::not_signed_in)?;
        if sent.headers.get(AUTHORIZATION) != Some(&token.presentation.authorization) {
            return Ok(());
        }
        let authorizer = self.service.authorizer()?;
        let lacks_scope = challenge.is_some_and(|challenge| authorizer.lacks_scope(challenge));
        let is_new = token.on_trial_since.load().as_ref().is_some_and(|at| at.elapsed() < TRIAL);
        let reason = if lacks_scope {
            "the server needs more access than was granted"
        } else {
            "the server turns down even a new token"
        };
        match account.id {
            Some(_) if lacks_scope || is_new => Err(Shortfall::sign_in(reason)),
            None if is_new => {
                Err(Shortfall::Failed(format!("{reason}; an admin should check auth")))
            }
            _ => {
                let new = self.refresh(connector, account, Some(token.serial), challenge).await?;
                new.on_trial_since.store(Some(Instant::now().into()));
                Ok(())
            }
        }
    }

    /// The last demand, unless it came from an earlier URL.
    pub(super) async fn demand(
        &self,
        connector: &Connector,
        holder: &Holder,
    ) -> Result<Option<Demand>> {
        let stored = self.store().load::<Demand>(self.name(), &holder.key()).await?;
        Ok(stored.map(|stored| stored.value).filter(|demand| demand.epoch == connector.epoch))
    }

    /// Remembers a demand for a sign-in. Returns what to tell the caller, and the link.
    pub(crate) async fn ask_to_sign_in(
        &self,
        connector: &Connector,
        reason: &str,
        challenge: Option<String>,
    ) -> Result<(String, String)> {
        let (holder, store, now) = (self.holder(connector)?, self.store(), Timestamp::now());
        let (base, name) = (&self.service.config().public_url, connector.name());
        let mut link = format!("{base}/oauth/sign-in/{}/{name}", self.name());
        if let Some(user) = &holder.user {
            link.push_str("?user=");
            link.extend(form_urlencoded::byte_serialize(user.as_bytes()));
        }
        let who = if holder.user.is_some() { "the user" } else { "an admin" };
        let known = self.demand(connector, &holder).await?;
        if known.is_none_or(|known| challenge.is_some() && known.challenge != challenge) {
            let demand = Demand {
                holder,
                epoch: connector.epoch.clone(),
                challenge,
                expires: now + DEMAND_TTL,
            };
            store.put(self.name(), &demand, Expect::Anything).await?;
        }
        Ok((format!("{reason}; ask {who} to sign in to {name}, then call again"), link))
    }

    /// What the server says to a request with no token, if it turns that down.
    pub(super) async fn provoke_challenge(&self, connector: &Connector) -> Option<String> {
        let (live, nobody) = (self.snapshot.connector(connector.name()).ok()?, Caller::system());
        let headers = live.rules().ok()?.headers.for_listing(&nobody.session(None)).ok()?;
        let peer = live.links.unlinked(&*self.service.0.parts.upstream);
        let envelope = Envelope { headers, ..Envelope::default() };
        match tokio::time::timeout(LISTING_TIMEOUT, peer.list(&envelope)).await {
            Ok(Err(UpstreamError::Unauthorized { challenge, .. })) => challenge,
            _ => None,
        }
    }
}
