//! Signing in to a connector's server.

use std::sync::Arc;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AuthScope, Secret};

/// A request to begin a sign-in.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct NewSignIn {
    /// Where the browser goes afterwards, with `code` or `error` added. Its query aside, it must
    /// be one that the operator has registered. With none, a page shows the code.
    pub return_url: Option<String>,
}

/// A sign-in that waits for a person.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StartedSignIn {
    /// The page to open in their browser.
    pub url: String,
    /// When it stops working.
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
}

/// What completes a sign-in.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub enum SignInProof {
    /// The code that the browser brought to the return URL, or that its page showed.
    Code(Secret),
    /// The user's ID token from the connector's `identityProvider`. Nothing is begun first.
    IdToken(Secret),
}

/// How the caller's user, or the app, stands with a connector.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SignInView {
    /// Whose account calls are made with.
    pub scope: AuthScope,
    /// The user, if it is theirs.
    pub user: Option<Arc<str>>,
    /// Whether there are tokens that are not known to have ended.
    pub signed_in: bool,
    /// Why they have ended.
    pub reason: Option<String>,
    /// Who issued them.
    pub issuer: Option<String>,
    /// The OAuth scopes that were asked for.
    pub scopes: Vec<String>,
    /// When the sign-in was completed.
    #[schemars(with = "Option<String>")]
    pub signed_in_at: Option<Timestamp>,
}

/// What signing out did. The tokens are no longer used, whatever their issuer said.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SignedOut {
    /// Whether there was a sign-in to end.
    pub was_signed_in: bool,
    /// Whether the issuer has revoked the tokens.
    pub revoked: bool,
    /// Why it has not.
    pub reason: Option<String>,
}
