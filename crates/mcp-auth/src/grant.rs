//! Tokens in hand: their use, refreshing and revocation.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{
    Authorizer, ClientCredentials, Error, OAuthClient, Registration, Scopes, Secret,
    token::{Source, Tokens},
};

/// A token is due for refreshing with a quarter of its life left, but no sooner than this.
const MAX_REFRESH_MARGIN: SignedDuration = SignedDuration::from_mins(5);

/// Access to one server, with all that is needed to refresh and revoke it. It holds secrets.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Grant {
    pub(crate) source: Source,
    pub(crate) tokens: Tokens,
}

impl Grant {
    /// What puts the access token on requests.
    pub fn authorizer(&self) -> Result<Authorizer, Error> {
        let key = self.source.dpop_key.as_ref().filter(|_| self.tokens.dpop_bound);
        Authorizer::new(&self.tokens.access, key)
    }

    /// The client that the tokens were issued to.
    pub fn registration(&self) -> &Registration {
        &self.source.registration
    }

    /// The scopes that were asked for.
    pub fn scopes(&self) -> &Scopes {
        &self.source.scopes
    }

    /// When the access token stops working, if the issuer said.
    pub fn expires_at(&self) -> Option<Timestamp> {
        self.tokens.expires_at
    }

    /// When to replace the access token: shortly before it expires.
    pub fn refresh_at(&self) -> Option<Timestamp> {
        let end = self.expires_at()?;
        let margin = end.duration_since(self.tokens.requested_at) / 4;
        end.checked_sub(margin.min(MAX_REFRESH_MARGIN)).ok()
    }

    /// Takes over a new secret or key, if `client` is the one that the tokens were issued to.
    pub fn update_client(&mut self, client: ClientCredentials) {
        if client.id == self.source.registration.client.id {
            self.source.registration.client = client;
        }
    }

    /// Its secrets that go only to the issuer: the refresh token and the client's secret.
    pub fn withheld(&self) -> impl Iterator<Item = &Secret> {
        self.tokens.refresh.iter().chain(self.registration().secret())
    }

    /// Whether there is a refresh token.
    pub fn is_refreshable(&self) -> bool {
        self.tokens.refresh.is_some()
    }
}

impl OAuthClient {
    /// Trades the refresh token for a new grant.
    ///
    /// Many issuers accept a refresh token once, and revoke the grant if they see it again. So let
    /// one caller refresh a grant at a time, do not cancel it, and store the result before using it.
    pub async fn refresh(&self, grant: &Grant) -> Result<Grant, Error> {
        let refresh = grant.tokens.refresh.as_ref().ok_or(Error::NotRefreshable)?;
        let form = vec![
            ("grant_type", "refresh_token".to_owned()),
            ("refresh_token", refresh.expose().to_owned()),
        ];
        let mut tokens = grant.source.tokens(&*self.http, form, Some(&grant.tokens)).await?;
        tokens.refresh.get_or_insert_with(|| refresh.clone());
        Ok(Grant { source: grant.source.clone(), tokens })
    }

    /// Asks the issuer to revoke the tokens (RFC 7009). False if it has no endpoint for that.
    pub async fn revoke(&self, grant: &Grant) -> Result<bool, Error> {
        let Some(url) = &grant.source.revocation_endpoint else { return Ok(false) };
        let revoke = |hint: &str, token: &Secret| {
            let form =
                vec![("token", token.expose().to_owned()), ("token_type_hint", hint.to_owned())];
            grant.registration().post(&*self.http, url, form, None, Some(&grant.tokens))
        };
        if let Some(refresh) = &grant.tokens.refresh {
            revoke("refresh_token", refresh).await?;
        }
        match revoke("access_token", &grant.tokens.access).await {
            // A self-contained access token cannot be revoked, and soon expires.
            Err(Error::Refused(_)) if grant.is_refreshable() => Ok(true),
            revoked => revoked.map(|_| true),
        }
    }
}
