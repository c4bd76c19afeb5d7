//! The `auth` option of a connector.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Secret;

/// Where, under the public URL, issuers send browsers back to.
pub const CALLBACK_PATH: &str = "/oauth/callback";

/// Where the client id metadata document is served.
pub const CLIENT_DOCUMENT_PATH: &str = "/oauth/client.json";

/// OAuth. `{}` is enough for most servers: each user signs in, and the rest is discovered.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Auth {
    /// Whose account calls are made with. The default is `user`, or `app` if no person signs in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<AuthScope>,
    /// How tokens are got.
    pub grant: AuthGrant,
    /// The id of a client that was registered with the issuer beforehand.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_id: Option<String>,
    /// That client's secret. It is sealed and never returned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_secret: Option<Secret>,
    /// That client's private key, in PEM. It is sealed and never returned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub private_key: Option<Secret>,
    /// The `kid` of that key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_id: Option<String>,
    /// For `jwtBearer`: a JWT from a platform that the issuer trusts. Sealed and never returned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assertion: Option<Secret>,
    /// For `jwtBearer`: the account named in an assertion that is signed with `privateKey`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// The OAuth scopes to ask for at first, in place of those that the server suggests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scopes: Option<Vec<String>>,
    /// The `resource` to ask for, in place of the one in the server's metadata.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    /// The only authorization server to deal with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issuer: Option<String>,
    /// The single sign-on that turns users' ID tokens into access, with no consent page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity_provider: Option<IdentityProvider>,
    /// The issuer checks PKCE although its metadata does not say so, as Entra ID and Cognito do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assume_pkce: Option<bool>,
    /// What the metadata of `issuer` calls the issuer, where that differs, as Atlassian's does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata_issuer: Option<String>,
    /// Addresses what `privateKey` signs to the endpoint and not to the issuer, as Okta wants.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint_audience: Option<bool>,
}

/// Whose account calls are made with.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AuthScope {
    /// Each user's own.
    User,
    /// One for the whole workspace.
    App,
}

/// How tokens are got.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum AuthGrant {
    /// A person signs in.
    #[default]
    AuthorizationCode,
    /// For the client's secret or key.
    ClientCredentials,
    /// For a signed assertion.
    JwtBearer,
}

/// An organisation's single sign-on, and the host's client there.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct IdentityProvider {
    /// Its issuer URL.
    pub issuer: String,
    /// The client that the ID tokens are issued to.
    pub client_id: String,
    /// That client's secret. It is sealed and never returned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client_secret: Option<Secret>,
}

impl Auth {
    /// The scope, given or not.
    pub fn scope(&self) -> AuthScope {
        self.scope.unwrap_or(if self.is_unattended() { AuthScope::App } else { AuthScope::User })
    }

    /// Whether tokens are got without a person.
    pub fn is_unattended(&self) -> bool {
        self.grant != AuthGrant::AuthorizationCode
    }

    /// The same option, as it may be shown.
    pub fn without_secrets(&self) -> Self {
        let provider = self.identity_provider.clone();
        Self {
            client_secret: None,
            private_key: None,
            assertion: None,
            identity_provider: provider.map(|it| IdentityProvider { client_secret: None, ..it }),
            ..self.clone()
        }
    }

    /// The first thing that is missing or contradictory.
    pub fn fault(&self) -> Option<&'static str> {
        let (secret, key) = (self.client_secret.is_some(), self.private_key.is_some());
        let (assertion, subject) = (self.assertion.is_some(), self.subject.is_some());
        let (unattended, provider) = (self.is_unattended(), self.identity_provider.is_some());
        let is_jwt_bearer = self.grant == AuthGrant::JwtBearer;
        let faults = [
            (unattended && self.scope() == AuthScope::User, "this grant needs the scope app"),
            (provider && self.scope() == AuthScope::App, "identityProvider needs the scope user"),
            (
                self.client_id
                    .as_ref()
                    .map_or(secret || key || unattended || provider, |id| id.trim().is_empty()),
                "clientId is required",
            ),
            (secret && key, "give clientSecret or privateKey, not both"),
            (self.key_id.is_some() && !key, "keyId needs privateKey"),
            (self.endpoint_audience == Some(true) && !key, "endpointAudience needs privateKey"),
            (
                self.metadata_issuer.is_some() && self.issuer.is_none(),
                "metadataIssuer needs issuer",
            ),
            (
                self.grant == AuthGrant::ClientCredentials && !secret && !key,
                "clientCredentials needs clientSecret or privateKey",
            ),
            (
                is_jwt_bearer && (assertion == subject || (subject && !key)),
                "jwtBearer needs either assertion, or subject and privateKey",
            ),
            (!is_jwt_bearer && (assertion || subject), "assertion and subject need jwtBearer"),
        ];
        faults.into_iter().find_map(|(holds, fault)| holds.then_some(fault))
    }
}
