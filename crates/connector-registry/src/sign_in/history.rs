//! What a new sign-in builds on, above all the client that the issuer knows this service as.

use connector_directory::{Caller, Context};
use connector_model::{
    Auth, Result,
    limits::LISTING_TIMEOUT,
    ports::{Envelope, Expect, Index, Issued, KnownClient, Occasion, Transaction, UpstreamError},
    records::Record,
};
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Holder, challenge::OpenChallenge, grant};
use crate::{connectors::Connector, tenant::Tenant};

/// For a client that an admin registered, this pins the issuer that its secret may go to.
#[derive(Serialize, Deserialize)]
pub(super) struct Registered {
    connector: String,
    origin: String,
    client: KnownClient,
}

impl Record for Registered {
    const KIND: &'static str = "oauth-client";

    fn key(&self) -> String {
        self.connector.clone()
    }

    fn index(&self) -> Index {
        Index::default()
    }
}

/// What an [`Occasion`] borrows.
pub(super) struct History {
    challenge: Option<String>,
    client: Option<KnownClient>,
    tokens: Option<Issued>,
}

impl History {
    pub(super) async fn load(
        tenant: &Tenant,
        connector: &Connector,
        holder: &Holder,
    ) -> Result<Self> {
        let open = OpenChallenge::load(tenant, connector, holder).await?;
        let tokens = grant::load(tenant, connector, holder).await?.and_then(|it| it.value.tokens);
        Self::new(tenant, connector, open.and_then(|open| open.challenge), tokens).await
    }

    /// With no `challenge`, the server is asked for one.
    pub(super) async fn new(
        tenant: &Tenant,
        connector: &Connector,
        challenge: Option<String>,
        tokens: Option<Issued>,
    ) -> Result<Self> {
        let challenge = match challenge {
            None => provoke_challenge(tenant, connector.name()).await,
            known => known,
        };
        Ok(Self { challenge, client: known_client(tenant, connector).await?, tokens })
    }

    pub(super) fn occasion<'a>(&'a self, url: &'a Url, auth: &'a Auth) -> Occasion<'a> {
        let (challenge, client) = (self.challenge.as_deref(), self.client.as_ref());
        Occasion { url, auth, challenge, client, replaces: self.tokens.as_ref() }
    }

    /// Keeps the client that was used on this occasion for the next, if it is a new one.
    pub(super) async fn remember(
        &self,
        context: &Context,
        connector: &Connector,
        client: &KnownClient,
    ) -> Result<()> {
        if self.client.as_ref().is_none_or(|known| known.state.expose() != client.state.expose()) {
            let (origin, client) = (connector.origin(), client.clone());
            let record = Registered { connector: connector.name().into(), origin, client };
            context.store().put(context.name(), &record, Expect::Anything).await?;
        }
        Ok(())
    }
}

/// What the server says to a request with no token, if it turns that down.
async fn provoke_challenge(tenant: &Tenant, connector: &str) -> Option<String> {
    let connector = tenant.connectors().get(connector)?;
    let headers = connector.rules().ok()?.headers.for_listing(&Caller::system().session(None));
    let envelope = Envelope { headers: headers.ok()?, ..Envelope::default() };
    let peer = connector.sessions.detached(&*tenant.registry.ports().upstream);
    match tokio::time::timeout(LISTING_TIMEOUT, peer.list(&envelope)).await {
        Ok(Err(UpstreamError::Unauthorized { challenge, .. })) => challenge,
        _ => None,
    }
}

async fn known_client(context: &Context, connector: &Connector) -> Result<Option<KnownClient>> {
    let stored = context.store().load::<Registered>(context.name(), connector.name()).await?;
    Ok(stored.filter(|it| it.origin == connector.origin()).map(|it| it.value.client))
}

/// Has the next sign-in register afresh, if the client (with `id`) was registered dynamically.
/// Each grant keeps the client that it was issued to.
pub(crate) async fn forget_client(
    context: &Context,
    connector: &Connector,
    id: Option<&str>,
) -> Result<()> {
    let known = known_client(context, connector).await?;
    if known.is_some_and(|known| known.is_dynamic && id.is_none_or(|id| id == known.id)) {
        let mut transaction = Transaction::default();
        transaction.delete::<Registered>(context.name(), connector.name());
        context.store().commit(transaction).await?;
    }
    Ok(())
}
