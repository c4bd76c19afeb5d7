//! Users' own credentials, and what a caller reaches a connector with.

use connector_directory::Edit;
use std::sync::Arc;

use http::header::AUTHORIZATION;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use super::{Connector, LiveConnector, headers::bearer};
use crate::{
    AuthScope, Result, Right, Secret, Workspace,
    catalogue::{Catalogue, LiveCatalogue},
    error::Conflict,
    names::{check_label, random_id},
    ports::{Envelope, Index, TokenRequest},
    records::Record,
    sign_in::{LiveAccount, Shortfall},
};

/// Users whose access one connector keeps in memory.
const MAX_CACHED_USERS: usize = 20_000;

/// One user's credential for one connector.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Credential {
    id: Arc<str>,
    connector: String,
    user: Arc<str>,
    /// What it was given for. A replica that is a moment behind must not send it elsewhere.
    origin: String,
    token: Secret,
    created: Timestamp,
}

impl Credential {
    fn key_of(connector: &str, user: &str) -> String {
        format!("{connector}/{user}")
    }
}

impl Record for Credential {
    const KIND: &'static str = "credential";

    fn key(&self) -> String {
        Self::key_of(&self.connector, &self.user)
    }

    fn index(&self) -> Index {
        let (tag, user) = (Some(self.connector.clone()), Some(self.user.to_string()));
        Index { created: self.created, tag, user, ..Index::default() }
    }
}

/// Whose own token or sign-in something is.
pub(crate) struct Owner {
    /// New with each credential. Sessions and catalogues are bound to it.
    pub(crate) id: Arc<str>,
    pub(crate) user: Arc<str>,
}

/// A credential and the tools that are pinned for it.
#[derive(Default)]
pub(crate) struct Access {
    /// None for the connector's own.
    pub(crate) credential: Option<Owner>,
    token: Option<Secret>,
    pub(crate) account: Option<Arc<LiveAccount>>,
    /// What confirmations are bound to.
    pub(crate) lineage: Option<Arc<str>>,
    pub(crate) catalogue: OnceCell<Arc<LiveCatalogue>>,
}

impl Access {
    /// For a user who has signed in, and with no account, has since signed out.
    pub(crate) fn signed_in(
        account: Option<(Owner, Arc<LiveAccount>)>,
        lineage: Option<Arc<str>>,
    ) -> Self {
        let (credential, account) = account.unzip();
        Self { credential, account, lineage, ..Self::default() }
    }
}

impl From<Credential> for Access {
    fn from(Credential { id, user, token, .. }: Credential) -> Self {
        let (lineage, token) = (Some(id.clone()), Some(token));
        Self { credential: Some(Owner { id, user }), token, lineage, ..Self::default() }
    }
}

/// Deletes a user's token and tools, to make way for a sign-in.
pub(crate) fn clear_personal(edit: &mut Edit<'_>, connector: &mut Connector, user: &str) {
    edit.delete::<Catalogue>(&Catalogue::key_of(connector, Some(user)));
    edit.delete::<Credential>(&Credential::key_of(connector.name(), user));
    connector.has_user_credentials = true;
}

impl Workspace {
    /// What the caller reaches `connector` with.
    pub(crate) async fn access(&self, connector: &LiveConnector) -> Result<Arc<Access>> {
        let Some(user) = self.caller.user().filter(|_| connector.record.has_user_credentials)
        else {
            return Ok(connector.shared.clone());
        };
        if let Some(access) = connector.personal.read().get(user) {
            return Ok(access.clone());
        }
        let key = Credential::key_of(connector.name(), user);
        let stored = Box::pin(self.store().load::<Credential>(self.name(), &key)).await?;
        let record = &connector.record;
        let is_personal = record.auth_scope() != Some(AuthScope::App);
        let own = match stored.filter(|stored| is_personal && stored.origin == record.origin()) {
            Some(stored) => Some(stored.value.into()),
            None => Box::pin(self.signed_in_access(connector, user)).await?,
        };
        let access = match own {
            Some(own) => Arc::new(own),
            None => connector.shared.clone(),
        };
        let mut personal = connector.personal.write();
        if personal.len() >= MAX_CACHED_USERS {
            personal.clear();
        }
        Ok(personal.entry(user.clone()).or_insert(access).clone())
    }

    /// Adds the caller's own token to the connector's headers, if there is one.
    pub(crate) async fn authorize(
        &self,
        connector: &LiveConnector,
        access: &Access,
        envelope: &mut Envelope,
    ) -> Result<(), Shortfall> {
        if connector.record.spec.auth.is_some()
            && self.present_token(connector, access, envelope).await?
        {
            return Ok(());
        }
        let mut token = access.token.clone();
        if let (Some(source), Some(url)) = (&self.service.0.parts.tokens, connector.record.url()) {
            let session = self.caller.session(None);
            let principal = session.current.as_ref();
            let request = TokenRequest {
                workspace: self.name(),
                connector: connector.name(),
                url,
                principal,
            };
            let given = source.token(request).await;
            token = given.map_err(Shortfall::failed)?.or(token);
        }
        if let Some(token) = token {
            let value = bearer(&token)?;
            Arc::make_mut(&mut envelope.headers).insert(AUTHORIZATION, value);
        }
        Ok(())
    }

    /// Stores a user's own token for a connector or, with none, deletes it. An admin may do this
    /// for anyone, and any caller for its own user.
    pub async fn set_user_token(
        &self,
        connector: &str,
        user: &str,
        token: Option<Secret>,
    ) -> Result<()> {
        if self.caller.user().is_none_or(|own| **own != *user) {
            self.caller.require(Right::Manage)?;
        }
        check_label("user", user)?;
        token.as_ref().map(bearer).transpose()?;
        self.directory
            .retrying(|| async {
                let mut edit = self.edit().await?;
                let mut record = crate::connectors::connector_to_edit(&edit, connector)?;
                edit.delete::<Catalogue>(&Catalogue::key_of(&record, Some(user)));
                let what = if let Some(token) = &token {
                    if record.spec.forward_principal
                        || record.url().is_none()
                        || record.auth_scope() == Some(AuthScope::App)
                    {
                        return Err(Conflict::NoUserTokens.into());
                    }
                    record.has_user_credentials = true;
                    edit.put(&Credential {
                        id: random_id("").into(),
                        connector: connector.into(),
                        user: user.into(),
                        origin: record.origin(),
                        token: token.clone(),
                        created: Timestamp::now(),
                    });
                    "stored"
                } else {
                    edit.delete::<Credential>(&Credential::key_of(connector, user));
                    "deleted"
                };
                // The new revision drops what replicas have in memory.
                edit.put(&record);
                edit.commit(&self.caller, format!("{what} a user's token for {connector}")).await
            })
            .await
    }
}
