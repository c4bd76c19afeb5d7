//! What a new sign-in builds on, above all the client that the issuer knows this service as.

use serde::{Deserialize, Serialize};
use url::Url;

use super::account::Holder;
use crate::{
    Auth, Result, Workspace,
    connectors::Connector,
    ports::{Expect, Index, Issued, KnownClient, Occasion, Transaction},
    records::Record,
};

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
    pub(super) client: Option<KnownClient>,
    tokens: Option<Issued>,
}

impl History {
    pub(super) fn occasion<'a>(&'a self, url: &'a Url, auth: &'a Auth) -> Occasion<'a> {
        let (challenge, client) = (self.challenge.as_deref(), self.client.as_ref());
        Occasion { url, auth, challenge, client, replaces: self.tokens.as_ref() }
    }
}

impl Workspace {
    pub(super) async fn history(&self, connector: &Connector, holder: &Holder) -> Result<History> {
        let challenge = match self.demand(connector, holder).await?.and_then(|it| it.challenge) {
            None => self.provoke_challenge(connector).await,
            known => known,
        };
        let tokens = self.stored_account(connector, holder).await?.and_then(|it| it.value.tokens);
        Ok(History { challenge, client: self.known_client(connector).await?, tokens })
    }

    pub(super) async fn known_client(&self, connector: &Connector) -> Result<Option<KnownClient>> {
        let stored = self.store().load::<Registered>(self.name(), connector.name()).await?;
        Ok(stored.filter(|it| it.origin == connector.origin()).map(|it| it.value.client))
    }

    pub(super) async fn remember_client(
        &self,
        connector: &Connector,
        known: Option<&KnownClient>,
        client: &KnownClient,
    ) -> Result<()> {
        if known.is_none_or(|known| known.state.expose() != client.state.expose()) {
            let (origin, client) = (connector.origin(), client.clone());
            let record = Registered { connector: connector.name().into(), origin, client };
            self.store().put(self.name(), &record, Expect::Anything).await?;
        }
        Ok(())
    }

    /// Has the next sign-in register afresh, if the client (with `id`) was registered dynamically.
    /// Each grant keeps the client that it was issued to.
    pub(crate) async fn forget_client(
        &self,
        connector: &Connector,
        id: Option<&str>,
    ) -> Result<()> {
        let known = self.known_client(connector).await?;
        if known.is_some_and(|known| known.is_dynamic && id.is_none_or(|id| id == known.id)) {
            let mut transaction = Transaction::default();
            transaction.delete::<Registered>(self.name(), connector.name());
            self.store().commit(transaction).await?;
        }
        Ok(())
    }
}
