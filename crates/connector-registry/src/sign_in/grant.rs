//! One user's, or the app's, grant for one connector: stored, and in memory.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use connector_directory::{Caller, Context};
use connector_model::{
    AuthScope, Result,
    error::Invalid,
    names::random_id,
    ports::{Index, Issued, Presentation},
    records::{Record, Stored},
};
use jiff::Timestamp;
use mcp_proto::Digest;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use crate::{Registry, client::CredentialError, connectors::Connector};

/// Names a record about one connector and one user, or with no user, the app.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Holder {
    pub(super) connector: String,
    pub(super) user: Option<Arc<str>>,
}

impl Holder {
    /// Whose grant `caller` would use. Fails if that is a user's and it acts for none.
    pub(crate) fn of(caller: &Caller, connector: &Connector) -> Result<Self> {
        let is_personal = connector.auth_scope() == Some(AuthScope::User);
        let (connector, user) = (connector.name().into(), caller.user().filter(|_| is_personal));
        if is_personal && user.is_none() {
            let caller = caller.label().clone();
            return Err(Invalid::PrincipalRequired { connector, caller }.into());
        }
        Ok(Self { connector, user: user.cloned() })
    }

    pub(super) fn key(&self) -> String {
        format!("{}/{}", self.connector, self.user.as_deref().unwrap_or_default())
    }

    /// Stands for it in the operator's scope, where erasing a user would not find their name.
    pub(super) fn digest(&self, workspace: &str) -> String {
        Digest::of([workspace, &self.key()]).to_string()
    }

    pub(super) fn index(&self) -> Index {
        let user = self.user.as_deref().map(str::to_owned);
        Index { tag: Some(self.connector.clone()), user, ..Index::default() }
    }

    /// For the ledger, which must not keep a user's name in its free text.
    pub(super) fn describe(&self) -> &'static str {
        if self.user.is_some() { "a user" } else { "the app" }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Grant {
    pub(super) holder: Holder,
    /// See [`Connector::terms`].
    pub(super) terms: Digest,
    /// New with each sign-in. Sessions are bound to it.
    pub(crate) id: Arc<str>,
    /// Confirmations are bound to this. It outlasts a sign-in that the server asked for.
    pub(crate) lineage: Option<Arc<str>>,
    pub(super) signed_in_at: Timestamp,
    /// None after signing out, and until the app has got its first.
    pub(super) tokens: Option<Issued>,
    /// New with each refresh.
    pub(super) serial: u64,
    /// Why the tokens can no longer be refreshed.
    pub(super) ended: Option<String>,
    /// Who is refreshing them, and until when that is believed.
    pub(super) lease: Option<(u64, Timestamp)>,
}

impl Grant {
    pub(super) fn new(
        holder: Holder,
        terms: Digest,
        tokens: Option<Issued>,
        now: Timestamp,
    ) -> Self {
        Self {
            holder,
            terms,
            id: random_id("").into(),
            lineage: None,
            signed_in_at: now,
            tokens,
            serial: rand::random(),
            ended: None,
            lease: None,
        }
    }
}

impl Record for Grant {
    const KIND: &'static str = "account";

    fn key(&self) -> String {
        self.holder.key()
    }

    fn index(&self) -> Index {
        Index { created: self.signed_in_at, ..self.holder.index() }
    }
}

/// The stored grant, unless it was given under other terms.
pub(super) async fn load(
    context: &Context,
    connector: &Connector,
    holder: &Holder,
) -> Result<Option<Stored<Grant>>> {
    let stored = context.store().load::<Grant>(context.name(), &holder.key()).await?;
    Ok(stored.filter(|grant| Some(grant.terms) == connector.terms()))
}

/// `user`'s grant, if they have ever signed in to `connector`.
pub(crate) async fn users_grant(
    context: &Context,
    connector: &Connector,
    user: &Arc<str>,
) -> Result<Option<Grant>> {
    if connector.auth_scope() != Some(AuthScope::User) {
        return Ok(None);
    }
    let holder = Holder { connector: connector.name().into(), user: Some(user.clone()) };
    Ok(load(context, connector, &holder).await?.map(|stored| stored.value))
}

/// An access token that has been stored.
pub(super) struct Token {
    pub(super) serial: u64,
    pub(super) presentation: Presentation,
    refresh_at: Option<Timestamp>,
    expires_at: Option<Timestamp>,
    /// When it replaced a token that the server turned down, until the server accepts it.
    pub(super) on_trial_since: ArcSwapOption<Timestamp>,
}

impl Token {
    pub(super) fn of(registry: &Registry, grant: &Grant) -> Result<Option<Arc<Self>>> {
        let Some(issued) = &grant.tokens else { return Ok(None) };
        Ok(Some(Arc::new(Self {
            serial: grant.serial,
            presentation: registry.authorizer()?.present(issued)?,
            refresh_at: issued.refresh_at,
            expires_at: issued.expires_at,
            on_trial_since: ArcSwapOption::empty(),
        })))
    }

    pub(super) fn is_due(&self, now: Timestamp) -> bool {
        self.refresh_at.is_some_and(|due| due <= now)
    }

    pub(super) fn has_expired(&self, now: Timestamp) -> bool {
        self.expires_at.is_some_and(|end| end <= now)
    }
}

/// The last refresh on this replica, if it failed.
pub(super) struct FailedRefresh {
    pub(super) error: CredentialError,
    pub(super) in_a_row: u32,
    pub(super) retry_at: Timestamp,
}

pub(crate) struct LiveGrant {
    pub(super) holder: Holder,
    /// None if the app gets its own tokens, where one is as good as another.
    pub(super) id: Option<Arc<str>>,
    pub(super) token: ArcSwapOption<Token>,
    /// Held for as long as this replica is refreshing.
    pub(super) refreshing: Arc<Mutex<Option<FailedRefresh>>>,
}

impl LiveGrant {
    /// None if it has no tokens.
    pub(crate) fn of(registry: &Registry, grant: &Grant) -> Result<Option<Arc<Self>>> {
        Ok(Token::of(registry, grant)?.map(|token| {
            Arc::new(Self {
                holder: grant.holder.clone(),
                id: Some(grant.id.clone()),
                token: Some(token).into(),
                refreshing: Arc::default(),
            })
        }))
    }
}
