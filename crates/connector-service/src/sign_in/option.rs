//! The `auth` option of a connector.

use crate::{Auth, AuthScope, Error, Result, Service, connectors::Connector, records::encode};
use mcp_proto::Digest;

impl Connector {
    pub(crate) fn auth_scope(&self) -> Option<AuthScope> {
        self.spec.auth.as_ref().map(Auth::scope)
    }

    /// What a sign-in was given for. Tokens are of no use under other terms.
    pub(super) fn terms(&self) -> Option<Digest> {
        let auth = self.spec.auth.as_ref()?;
        // People's sign-ins outlast a new secret or list of scopes. The app's token is just got again.
        let whole = auth.is_unattended().then_some(auth);
        let Auth { client_id, issuer, resource, .. } = auth;
        let terms = (self.origin(), auth.scope(), client_id, issuer, resource, whole);
        Some(Digest::of([encode(&terms)]))
    }
}

impl Service {
    pub(crate) fn check_auth(&self, connector: &Connector) -> Result<()> {
        let spec = &connector.spec;
        let Some(auth) = &spec.auth else { return Ok(()) };
        let is_authorization = |name: &String| name.trim().eq_ignore_ascii_case("authorization");
        let fault = if connector.url().is_none() {
            Some("a command takes its credentials from its environment")
        } else if spec.token.is_some() || spec.headers.keys().any(is_authorization) {
            Some("give this, or a token or Authorization header, not both")
        } else if spec.forward_principal && auth.scope() == AuthScope::User {
            Some("forwardPrincipal needs the scope app")
        } else {
            auth.fault()
        };
        fault.map_or(Ok(()), |fault| Err(Error::invalid("auth", fault)))?;
        self.authorizer()?.check(auth).map_err(|error| Error::invalid("auth", error))
    }
}
