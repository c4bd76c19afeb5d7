//! One user's, or the app's, sign-in to one connector: stored, and in memory.

use std::{sync::Arc, time::Instant};

use arc_swap::ArcSwapOption;
use jiff::Timestamp;
use mcp_proto::Digest;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::{AuthScope, Shortfall};
use crate::{
    Result, Service, Workspace,
    connectors::{Access, Connector, LiveConnector, Owner},
    names::random_id,
    ports::{Index, Issued, Presentation},
    records::{Record, Stored},
};

/// Names a record about one connector and one user, or with no user, the app.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Holder {
    pub(super) connector: String,
    pub(super) user: Option<Arc<str>>,
}

impl Holder {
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
pub(super) struct Account {
    pub(super) holder: Holder,
    /// See [`Connector::terms`].
    pub(super) terms: Digest,
    /// New with each sign-in. Sessions and catalogues are bound to it.
    pub(super) id: Arc<str>,
    /// Confirmations are bound to this. It outlasts a sign-in that the server asked for.
    pub(super) lineage: Option<Arc<str>>,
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

impl Account {
    pub(super) fn new(holder: Holder, terms: Digest, tokens: Option<Issued>) -> Self {
        Self {
            holder,
            terms,
            id: random_id("").into(),
            lineage: None,
            signed_in_at: Timestamp::now(),
            tokens,
            serial: rand::random(),
            ended: None,
            lease: None,
        }
    }
}

impl Record for Account {
    const KIND: &'static str = "account";

    fn key(&self) -> String {
        self.holder.key()
    }

    fn index(&self) -> Index {
        Index { created: self.signed_in_at, ..self.holder.index() }
    }
}

/// An access token that has been stored.
pub(super) struct Token {
    pub(super) serial: u64,
    pub(super) presentation: Presentation,
    refresh_at: Option<Timestamp>,
    expires_at: Option<Timestamp>,
    /// When it replaced a token that the server turned down, until the server accepts it.
    pub(super) on_trial_since: ArcSwapOption<Instant>,
}

impl Token {
    pub(super) fn of(service: &Service, account: &Account) -> Result<Option<Arc<Self>>> {
        let Some(issued) = &account.tokens else { return Ok(None) };
        Ok(Some(Arc::new(Self {
            serial: account.serial,
            presentation: service.authorizer()?.present(issued)?,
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
pub(super) struct Setback {
    pub(super) shortfall: Shortfall,
    pub(super) in_a_row: u32,
    pub(super) retry_at: Instant,
}

pub(crate) struct LiveAccount {
    pub(super) holder: Holder,
    /// None if the app gets its own tokens, where one is as good as another.
    pub(super) id: Option<Arc<str>>,
    pub(super) token: ArcSwapOption<Token>,
    /// Held for as long as this replica is refreshing.
    pub(super) turn: Arc<Mutex<Option<Setback>>>,
}

impl Workspace {
    /// The stored account, unless it was given under other terms.
    pub(super) async fn stored_account(
        &self,
        connector: &Connector,
        holder: &Holder,
    ) -> Result<Option<Stored<Account>>> {
        let stored = self.store().load::<Account>(self.name(), &holder.key()).await?;
        Ok(stored.filter(|account| Some(account.terms) == connector.terms()))
    }

    /// What `user` reaches a connector with, if they have ever signed in to it.
    pub(crate) async fn signed_in_access(
        &self,
        connector: &LiveConnector,
        user: &Arc<str>,
    ) -> Result<Option<Access>> {
        if connector.record.auth_scope() != Some(AuthScope::User) {
            return Ok(None);
        }
        let holder = Holder { connector: connector.name().into(), user: Some(user.clone()) };
        let Some(stored) = self.stored_account(&connector.record, &holder).await? else {
            return Ok(None);
        };
        let owner = Owner { id: stored.id.clone(), user: user.clone() };
        let live = self.enliven(&stored)?.map(|live| (owner, live));
        Ok(Some(Access::signed_in(live, stored.lineage.clone())))
    }

    /// The account that goes with `access`: the user's own, or the app's.
    pub(super) async fn account<'a>(
        &self,
        connector: &'a LiveConnector,
        access: &'a Access,
    ) -> Result<Option<&'a Arc<LiveAccount>>> {
        let auth = connector.record.spec.auth.as_ref();
        let Some(auth) = auth.filter(|auth| auth.scope() == AuthScope::App) else {
            return Ok(access.account.as_ref());
        };
        if let Some(account) = connector.app_account.get() {
            return Ok(account.as_ref());
        }
        let load = async || -> Result<_> {
            let holder = Holder { connector: connector.name().into(), user: None };
            if auth.is_unattended() {
                let (token, turn) = Default::default();
                return Ok(Some(Arc::new(LiveAccount { holder, id: None, token, turn })));
            }
            let stored = self.stored_account(&connector.record, &holder).await?;
            stored.map_or(Ok(None), |stored| self.enliven(&stored))
        };
        Ok(Box::pin(connector.app_account.get_or_try_init(load)).await?.as_ref())
    }

    fn enliven(&self, account: &Account) -> Result<Option<Arc<LiveAccount>>> {
        Ok(Token::of(&self.service, account)?.map(|token| {
            Arc::new(LiveAccount {
                holder: account.holder.clone(),
                id: Some(account.id.clone()),
                token: Some(token).into(),
                turn: Arc::default(),
            })
        }))
    }
}
