//! Users' own bearer tokens.

use std::sync::Arc;

use connector_model::{
    Result, Right, Secret,
    error::Conflict,
    names::{check_label, random_id},
    ports::{Expect, Index},
    records::Record,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Connectors, bearer};

/// One user's token for one connector.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct UserToken {
    /// New with each token. Sessions and confirmations are bound to it.
    pub(crate) id: Arc<str>,
    connector: String,
    user: Arc<str>,
    /// What it was given for. A replica that is a moment behind must not send it elsewhere.
    pub(crate) origin: String,
    pub(crate) token: Secret,
    created: Timestamp,
}

impl UserToken {
    pub(crate) fn key_of(connector: &str, user: &str) -> String {
        format!("{connector}/{user}")
    }
}

impl Record for UserToken {
    const KIND: &'static str = "credential";

    fn key(&self) -> String {
        Self::key_of(&self.connector, &self.user)
    }

    fn index(&self) -> Index {
        let (tag, user) = (Some(self.connector.clone()), Some(self.user.to_string()));
        Index { created: self.created, tag, user, ..Index::default() }
    }
}

impl Connectors {
    /// Stores a user's own token for a connector or, with none, deletes it. An admin may do this
    /// for anyone, and any caller for its own user. The user's pins stay.
    pub async fn set_user_token(
        &self,
        name: &str,
        user: &str,
        token: Option<Secret>,
    ) -> Result<()> {
        let tenant = &self.0;
        if tenant.caller.user().is_none_or(|own| **own != *user) {
            tenant.caller.require(Right::Manage)?;
        }
        check_label("user", user)?;
        token.as_ref().map(bearer).transpose()?;
        let set = || async {
            let mut edit = tenant.edit_credential(user).await?;
            let connector = &edit.tenant.connector(name)?.record;
            let Some(token) = &token else {
                edit.transaction.delete::<UserToken>(tenant.name(), &UserToken::key_of(name, user));
                return edit.commit(format!("deleted a user's token for {name}")).await;
            };
            if !connector.takes_user_tokens() {
                return Err(Conflict::NoUserTokens.into());
            }
            let token = UserToken {
                id: random_id("").into(),
                connector: name.into(),
                user: user.into(),
                origin: connector.origin(),
                token: token.clone(),
                created: tenant.now(),
            };
            let what = format!("stored a user's token for {name}");
            if connector.is_personal() {
                edit.transaction.put(tenant.name(), &token, Expect::Anything);
                return edit.commit(what).await;
            }
            // The first token alone changes the connector: from now on its callers are looked up.
            let (mut first, mut connector) = tenant.edit_connector(name).await?;
            first.transaction.requires.extend(edit.transaction.requires);
            connector.has_user_credentials = true;
            first.put(&connector);
            first.put(&token);
            first.commit(&tenant.caller, what).await
        };
        tenant.directory.retrying(set).await
    }
}
