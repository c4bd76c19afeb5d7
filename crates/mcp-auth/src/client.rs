//! The entry point, and what it is told about a server.

use std::sync::Arc;

use url::Url;

use crate::{Application, Challenge, ClientCredentials, Http, Registration, Scopes};

/// Gets, refreshes and revokes tokens for any number of servers and users.
///
/// It keeps no state. [`Pending`](crate::Pending), [`Registration`] and [`Grant`](crate::Grant)
/// are plain data for the caller to store, so each step can run in a different process.
#[derive(Clone)]
pub struct OAuthClient {
    pub(crate) http: Arc<dyn Http>,
    pub(crate) application: Application,
}

impl OAuthClient {
    /// A client that introduces itself as `application` and sends every request through `http`.
    pub fn new(http: Arc<dyn Http>, application: Application) -> Self {
        Self { http, application }
    }

    /// How this client introduces itself.
    pub fn application(&self) -> &Application {
        &self.application
    }
}

/// An MCP server, and whatever is configured in place of discovery.
#[derive(Debug, Clone)]
pub struct Server {
    /// The MCP endpoint.
    pub url: Url,
    /// The `resource` to ask for, in place of the one in the server's metadata.
    pub resource: Option<String>,
    /// The only issuer to deal with.
    pub issuer: Option<String>,
    /// The scopes to ask for at first, in place of those that the server suggests.
    pub scopes: Option<Scopes>,
    /// A client that a person registered. Without `issuer`, it is bound to the issuer of
    /// [`Attempt::registration`].
    pub client: Option<ClientCredentials>,
    /// Where its issuer is known to stray from the specification.
    pub exceptions: Exceptions,
}

/// Departures from the specification that a person has accepted for one issuer. The default is none.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Exceptions {
    /// The issuer checks PKCE with S256, although its metadata lists no methods. Entra ID and
    /// Cognito do so. The challenge is sent in any case.
    pub assume_pkce: bool,
    /// What the metadata of [`Server::issuer`] calls the issuer, where that differs, as Atlassian's
    /// does. It counts only beside `issuer`: else a server could have any host take that name.
    pub metadata_issuer: Option<String>,
    /// A signed assertion is addressed to the endpoint that it is sent to, not to the issuer. Okta
    /// wants that.
    pub endpoint_audience: bool,
}

impl Server {
    /// A server about which everything is to be discovered.
    pub fn new(url: Url) -> Self {
        let exceptions = Exceptions::default();
        Self { url, resource: None, issuer: None, scopes: None, client: None, exceptions }
    }
}

/// The occasion for getting a token.
#[derive(Debug, Clone, Copy)]
pub struct Attempt<'a> {
    /// The server that wants one.
    pub server: &'a Server,
    /// What it said.
    pub challenge: &'a Challenge,
    /// The registration last used for this server. It is reused while it fits.
    pub registration: Option<&'a Registration>,
    /// The scopes of the grant that is being replaced, which the new one keeps.
    pub held: Option<&'a Scopes>,
}

impl<'a> Attempt<'a> {
    /// The first attempt with `server`.
    pub fn first(server: &'a Server, challenge: &'a Challenge) -> Self {
        Self { server, challenge, registration: None, held: None }
    }
}
