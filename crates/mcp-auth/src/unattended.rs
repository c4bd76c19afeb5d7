//! Tokens without a browser: client credentials, assertions, and an employer's identity provider.

use crate::{
    Attempt, ClientCredentials, ClientProof, Error, Grant, OAuthClient, Registration, Secret,
    discovery::{Authority, issuer_metadata},
    error::quoted,
    token::Source,
};

const JWT_BEARER: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";

/// What is traded for a token when no person signs in. Each needs a [`client`](crate::Server::client).
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Unattended {
    /// The client's own credentials.
    ClientCredentials,
    /// A JWT from a platform that the issuer trusts, such as a workload identity (RFC 7523).
    Assertion(Secret),
    /// A JWT about `subject` that the client signs with its [key](ClientProof::Key) (RFC 7523).
    SignedAssertion {
        /// The account to act as.
        subject: String,
    },
    /// A person's ID token, which their organisation's identity provider turns into an assertion
    /// for this server (enterprise-managed authorization).
    IdToken {
        /// The provider that issued it.
        provider: IdentityProvider,
        /// The token, from the person's sign-in to the application.
        id_token: Secret,
    },
}

/// An organisation's single sign-on.
#[derive(Debug, Clone)]
pub struct IdentityProvider {
    /// Its issuer URL.
    pub issuer: String,
    /// The application as it is registered there.
    pub client: ClientCredentials,
}

impl OAuthClient {
    /// Finds the server's issuer and gets a token from it with no person present.
    ///
    /// Such a grant seldom has a refresh token: call this again when it is due.
    pub async fn obtain(&self, attempt: Attempt<'_>, by: &Unattended) -> Result<Grant, Error> {
        let authority = Authority::discover(&*self.http, &attempt).await?;
        let registration = Registration::configured(&attempt, &authority.metadata)?
            .ok_or_else(|| Error::RegistrationRequired(quoted(&authority.metadata.issuer)))?;
        let assertion = match by {
            Unattended::ClientCredentials => None,
            Unattended::Assertion(jwt) => Some(jwt.expose().trim().to_owned()),
            Unattended::SignedAssertion { subject } => {
                let ClientCredentials { id, proof: ClientProof::Key(key) } = &registration.client
                else {
                    return Err(Error::Key("the client has none"));
                };
                Some(key.assertion(
                    id,
                    subject,
                    registration.audience(&authority.metadata.token_endpoint),
                )?)
            }
            Unattended::IdToken { provider, id_token } => {
                Some(self.identity_assertion(&attempt, &authority, provider, id_token).await?)
            }
        };
        let mut form = match assertion {
            Some(jwt) => vec![("grant_type", JWT_BEARER.to_owned()), ("assertion", jwt)],
            None => vec![("grant_type", "client_credentials".to_owned())],
        };
        form.extend(authority.scopes.parameter());
        let source = Source::new(authority, registration)?;
        let tokens = source.tokens(&*self.http, form, None).await?;
        Ok(Grant { source, tokens })
    }

    /// Token exchange (RFC 8693) of an ID token for an identity assertion grant.
    async fn identity_assertion(
        &self,
        attempt: &Attempt<'_>,
        authority: &Authority,
        provider: &IdentityProvider,
        id_token: &Secret,
    ) -> Result<String, Error> {
        let metadata = issuer_metadata(&*self.http, &provider.issuer, None, &attempt.server.url)
            .await?
            .ok_or_else(|| Error::NoMetadata(quoted(&provider.issuer)))?;
        let mut form = Vec::from(
            [
                ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
                ("requested_token_type", "urn:ietf:params:oauth:token-type:id-jag"),
                ("subject_token_type", "urn:ietf:params:oauth:token-type:id_token"),
                ("subject_token", id_token.expose()),
                ("audience", &authority.metadata.issuer),
                ("resource", &authority.resource),
            ]
            .map(|(name, value)| (name, value.to_owned())),
        );
        form.extend(authority.scopes.parameter());
        let url = &metadata.token_endpoint;
        let registration = Registration::new(&metadata, provider.client.clone());
        let answer = registration.post(&*self.http, url, form, None, None).await?;
        let assertion = answer["access_token"].as_str().map(str::to_owned);
        assertion.ok_or_else(|| Error::malformed(url, "no access_token"))
    }
}
