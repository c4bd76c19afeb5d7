//! Putting a grant's token on a request, and meeting a server's challenge for a better one.

use std::{sync::Arc, time::Duration};

use connector_directory::Context;
use connector_model::{
    AuthScope, Result,
    limits::MAX_CHALLENGE_BYTES,
    ports::{Envelope, Expect, Index},
    records::Record,
};
use http::header::AUTHORIZATION;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::form_urlencoded;

use super::{Holder, LiveGrant, grant, refresh::Refresh};
use crate::{
    NoCredential,
    client::{Client, CredentialError},
    connectors::Connector,
};

/// A server that turns down a token within this time of its refresh will not take the next either.
const TRIAL: Duration = Duration::from_secs(30);
const CHALLENGE_TTL: Duration = Duration::from_secs(24 * 60 * 60);

/// That a server has asked for a sign-in, kept for whichever replica begins it.
#[derive(Serialize, Deserialize)]
pub(super) struct OpenChallenge {
    holder: Holder,
    /// See [`Connector::epoch`].
    epoch: String,
    /// The server's `WWW-Authenticate` header.
    pub(super) challenge: Option<String>,
    expires: Timestamp,
}

impl Record for OpenChallenge {
    const KIND: &'static str = "sign-in-demand";

    fn key(&self) -> String {
        self.holder.key()
    }

    fn index(&self) -> Index {
        Index { expires: Some(self.expires), ..self.holder.index() }
    }
}

impl OpenChallenge {
    /// The last one, unless it came from an earlier URL.
    pub(super) async fn load(
        context: &Context,
        connector: &Connector,
        holder: &Holder,
    ) -> Result<Option<Self>> {
        let stored = context.store().load::<Self>(context.name(), &holder.key()).await?;
        Ok(stored.map(|stored| stored.value).filter(|open| open.epoch == connector.epoch))
    }
}

impl Client {
    /// Adds the grant's token, and says whether there is a grant.
    pub(crate) async fn present_grant(
        &self,
        envelope: &mut Envelope,
    ) -> Result<bool, CredentialError> {
        let Some(grant) = self.grant().await? else { return Ok(false) };
        let now = self.tenant.now();
        let token = match grant.token.load_full() {
            Some(token) if !token.has_expired(now) => {
                if token.is_due(now) {
                    Refresh::new(self, grant, Some(token.serial), None).start();
                }
                token
            }
            stale => {
                let refresh = Refresh::new(self, grant, stale.map(|token| token.serial), None);
                Box::pin(refresh.wait()).await?
            }
        };
        let authorization = token.presentation.authorization.clone();
        Arc::make_mut(&mut envelope.headers).insert(AUTHORIZATION, authorization);
        envelope.signer.clone_from(&token.presentation.signer);
        envelope.withheld.clone_from(&token.presentation.withheld);
        Ok(true)
    }

    /// Notes that the server took the grant's token, if there is one.
    pub(crate) fn token_accepted(&self) {
        let grant = self.access.grant.as_ref().or_else(|| self.connector.app_grant.get()?.as_ref());
        if let Some(grant) = grant
            && let Some(token) = &*grant.token.load()
            && token.on_trial_since.load().is_some()
        {
            token.on_trial_since.store(None);
        }
    }

    /// Hears that the server turned `sent` down. Succeeds if there is now a better token.
    pub(crate) async fn token_rejected(
        &self,
        sent: &Envelope,
        challenge: Option<&str>,
    ) -> Result<(), CredentialError> {
        let challenge = challenge.filter(|challenge| challenge.len() <= MAX_CHALLENGE_BYTES);
        let mut renewed = self.renew(sent, challenge).await;
        if let Err(CredentialError::SignIn { challenge: kept, .. }) = &mut renewed {
            *kept = challenge.map(str::to_owned);
        }
        renewed
    }

    async fn renew(&self, sent: &Envelope, challenge: Option<&str>) -> Result<(), CredentialError> {
        let grant = self.grant().await?.ok_or_else(CredentialError::not_signed_in)?;
        let token = grant.token.load_full().ok_or_else(CredentialError::not_signed_in)?;
        // Another call has renewed it already.
        if sent.headers.get(AUTHORIZATION) != Some(&token.presentation.authorization) {
            return Ok(());
        }
        let authorizer = self.tenant.registry.authorizer()?;
        let lacks_scope = challenge.is_some_and(|challenge| authorizer.lacks_scope(challenge));
        let on_trial_since = token.on_trial_since.load_full();
        let is_new = on_trial_since.is_some_and(|since| self.tenant.now() < *since + TRIAL);
        let reason = if lacks_scope {
            "the server needs more access than was granted"
        } else {
            "the server turns down even a new token"
        };
        match grant.id {
            Some(_) if lacks_scope || is_new => Err(CredentialError::sign_in(reason)),
            None if is_new => Err(CredentialError::Failed {
                reason: format!("{reason}; an admin should check auth"),
            }),
            _ => {
                let new = Refresh::new(self, grant, Some(token.serial), challenge).wait().await?;
                new.on_trial_since.store(Some(self.tenant.now().into()));
                Ok(())
            }
        }
    }

    /// The user's own grant, or the app's.
    async fn grant(&self) -> Result<Option<&Arc<LiveGrant>>> {
        let Self { tenant, connector, access } = self;
        let auth = connector.record.spec.auth.as_ref();
        let Some(auth) = auth.filter(|auth| auth.scope() == AuthScope::App) else {
            return Ok(access.grant.as_ref());
        };
        if let Some(grant) = connector.app_grant.get() {
            return Ok(grant.as_ref());
        }
        let load = async || -> Result<_> {
            let holder = Holder { connector: connector.name().into(), user: None };
            if auth.is_unattended() {
                let (token, refreshing) = Default::default();
                return Ok(Some(Arc::new(LiveGrant { holder, id: None, token, refreshing })));
            }
            let stored = grant::load(tenant, &connector.record, &holder).await?;
            stored.map_or(Ok(None), |stored| LiveGrant::of(&tenant.registry, &stored))
        };
        Ok(Box::pin(connector.app_grant.get_or_try_init(load)).await?.as_ref())
    }

    /// What to tell the caller. If a sign-in would help, this keeps the challenge for it.
    pub(crate) async fn explain(&self, error: CredentialError) -> NoCredential {
        let CredentialError::SignIn { reason, challenge } = error else {
            return NoCredential::failed(error);
        };
        let asked = self.ask_to_sign_in(&reason, challenge).await;
        asked.unwrap_or_else(|error| NoCredential::failed(error.for_caller()))
    }

    async fn ask_to_sign_in(
        &self,
        reason: &str,
        challenge: Option<String>,
    ) -> Result<NoCredential> {
        let (tenant, connector) = (&self.tenant, &self.connector.record);
        let holder = Holder::of(&tenant.caller, connector)?;
        let (base, name) = (&tenant.registry.0.config.public_url, connector.name());
        let mut link = format!("{base}/oauth/sign-in/{}/{name}", tenant.name());
        if let Some(user) = &holder.user {
            link.push_str("?user=");
            link.extend(form_urlencoded::byte_serialize(user.as_bytes()));
        }
        let who = if holder.user.is_some() { "the user" } else { "an admin" };
        let known = OpenChallenge::load(tenant, connector, &holder).await?;
        if known.is_none_or(|known| challenge.is_some() && known.challenge != challenge) {
            let (epoch, expires) = (connector.epoch.clone(), tenant.now() + CHALLENGE_TTL);
            let open = OpenChallenge { holder, epoch, challenge, expires };
            tenant.store().put(tenant.name(), &open, Expect::Anything).await?;
        }
        let reason = format!("{reason}; ask {who} to sign in to {name}, then call again");
        Ok(NoCredential { reason, sign_in_url: Some(link) })
    }
}
