//! The authorization servers behind the connectors that have `auth`.
//!
//! The protocol's state passes through the service as opaque secrets, which it stores sealed.

use std::sync::Arc;

use async_trait::async_trait;
use http::{HeaderMap, HeaderValue, Method};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use super::Fault;
use crate::{Auth, Secret};

/// Why a token is wanted, and what is known from before.
#[derive(Debug, Clone, Copy)]
pub struct Occasion<'a> {
    /// The MCP server.
    pub url: &'a Url,
    /// Its connector's option.
    pub auth: &'a Auth,
    /// What it said when it asked for a token.
    pub challenge: Option<&'a str>,
    /// The client that was last used for it.
    pub client: Option<&'a KnownClient>,
    /// The grant that the new one replaces, and whose scopes it keeps.
    pub replaces: Option<&'a Issued>,
}

/// This service as one issuer knows it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KnownClient {
    /// Its client id.
    pub id: String,
    /// Whether another can be had without a person.
    pub is_dynamic: bool,
    /// The registration.
    pub state: Secret,
}

/// A sign-in that waits for a person's browser.
#[derive(Debug, Clone)]
pub struct Begun {
    /// The issuer's page.
    pub url: Url,
    /// The `state` parameter that the browser will bring back.
    pub state: String,
    /// When it can no longer be finished.
    pub expires_at: Timestamp,
    /// What finishing it needs.
    pub pending: Secret,
    /// The client that is signing in.
    pub client: KnownClient,
}

/// Tokens.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Issued {
    /// The tokens, and what refreshing them needs.
    pub grant: Secret,
    /// Who issued them.
    pub issuer: String,
    /// To whom.
    pub client: KnownClient,
    /// The scopes that were asked for.
    pub scopes: Vec<String>,
    /// When to replace the access token.
    pub refresh_at: Option<Timestamp>,
    /// When it stops working.
    pub expires_at: Option<Timestamp>,
}

/// Proves for each HTTP request that the sender holds a token's key.
pub trait Signer: std::fmt::Debug + Send + Sync {
    /// Adds the token and its proof.
    fn sign(&self, method: &Method, url: &Url, headers: &mut HeaderMap);

    /// Sees an answer's headers, and says whether they change the next proof.
    fn observe(&self, headers: &HeaderMap) -> bool;
}

/// An access token, ready to send.
#[derive(Debug, Clone)]
pub struct Presentation {
    /// The `Authorization` header.
    pub authorization: HeaderValue,
    /// Set if the header alone will not do.
    pub signer: Option<Arc<dyn Signer>>,
    /// The grant's other secrets, for [`Envelope::withheld`](super::Envelope::withheld).
    pub withheld: Option<Arc<[Secret]>>,
}

/// Why there is no token. No message holds a secret.
#[derive(Debug, Clone, thiserror::Error)]
pub enum AuthorizerError {
    /// The person or the issuer said no to a sign-in.
    #[error("{message}")]
    Denied {
        /// What was said.
        message: String,
    },
    /// The grant is over, and only a new sign-in helps.
    #[error("{message}")]
    Ended {
        /// Why.
        message: String,
    },
    /// The issuer does not accept the client.
    #[error("{message}")]
    ClientRejected {
        /// What it said.
        message: String,
    },
    /// Anything else. It says nothing about the grant.
    #[error("{message}")]
    Failed {
        /// Where the cause lies.
        fault: Fault,
        /// What happened.
        message: String,
    },
}

impl AuthorizerError {
    /// A failure that says nothing about the grant.
    pub fn failed(fault: Fault, cause: impl ToString) -> Self {
        Self::Failed { fault, message: cause.to_string() }
    }
}

type Result<T> = std::result::Result<T, AuthorizerError>;

/// An OAuth client that keeps no state. Each of its requests has a deadline.
#[async_trait]
pub trait Authorizer: Send + Sync {
    /// Says why `auth` could never work, where that is plain without any I/O.
    fn check(&self, auth: &Auth) -> Result<()>;

    /// The document to serve at [`CLIENT_DOCUMENT_PATH`](crate::CLIENT_DOCUMENT_PATH), if any.
    fn client_document(&self) -> Option<serde_json::Value>;

    /// Whether a challenge says that the token was good but lacked a scope.
    fn lacks_scope(&self, challenge: &str) -> bool;

    /// Prepares a person's sign-in, which comes back to [`CALLBACK_PATH`](crate::CALLBACK_PATH).
    async fn begin(&self, occasion: Occasion<'_>) -> Result<Begun>;

    /// Checks the query that the browser came back with, and gets the tokens.
    async fn finish(&self, pending: &Secret, query: &str) -> Result<Issued>;

    /// Gets tokens without a browser: by a user's ID token, or else by the connector's `grant`.
    async fn obtain(&self, occasion: Occasion<'_>, id_token: Option<&Secret>) -> Result<Issued>;

    /// Trades the refresh token, which may then be spent, for new tokens.
    async fn refresh(&self, auth: &Auth, issued: &Issued) -> Result<Issued>;

    /// Revokes tokens. False if their issuer offers no way to.
    async fn revoke(&self, issued: &Issued) -> Result<bool>;

    /// Makes the access token ready to send.
    fn present(&self, issued: &Issued) -> Result<Presentation>;
}
