//! Signing out, and having the issuer revoke the tokens even if it is down just then.

use connector_directory::Edit;
use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    AuthScope,
    account::{Account, Holder},
    demand::Demand,
    history::Registered,
};
use crate::{
    Error, Result, Right, Service, Workspace,
    connectors::Connector,
    connectors::HasConnectors,
    names::check_label,
    ports::{AuthorizerError, Change, Expect, Index, Issued, Selection, Transaction},
    records::{ROOT, Record, Stored},
};

/// The pause before another try is as long as the wait so far, within these bounds.
const FIRST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(10 * 60);
const GIVE_UP_AFTER: Duration = Duration::from_secs(24 * 60 * 60);
const BATCH: usize = 16;

/// What signing out did. The tokens are no longer used, whatever their issuer said.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SignedOut {
    /// Whether there was a sign-in to end.
    pub was_signed_in: bool,
    /// Whether the issuer has revoked the tokens.
    pub revoked: bool,
    /// Why it has not.
    pub reason: Option<String>,
}

/// Tokens that are waiting to be revoked.
#[derive(Serialize, Deserialize)]
pub(super) struct Revocation {
    holder: Holder,
    tokens: Issued,
    due: Timestamp,
    expires: Timestamp,
    /// Its key once its holder has been erased.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    erased: Option<String>,
}

impl Revocation {
    fn new(holder: Holder, tokens: Issued, pause: Duration) -> Self {
        let now = Timestamp::now();
        Self { holder, tokens, due: now + pause, expires: now + GIVE_UP_AFTER, erased: None }
    }

    /// Due at once, if `account` has tokens.
    fn of(account: Account) -> Option<Self> {
        Some(Self::new(account.holder, account.tokens?, Duration::ZERO))
    }

    /// A later workspace of the same name, or another issuer, has another key.
    pub(super) fn erased_key(workspace: &Workspace, holder: &Holder, tokens: &Issued) -> String {
        let (holder, created) = (holder.digest(workspace.name()), workspace.settings.created);
        mcp_proto::Digest::of([&holder, &created.to_string(), &tokens.issuer]).to_string()
    }

    /// The same for the operator's scope, with no name of a user in it.
    fn erased(mut self, workspace: &Workspace) -> Self {
        self.erased = Some(Self::erased_key(workspace, &self.holder, &self.tokens));
        self.holder.user = None;
        self
    }
}

impl Record for Revocation {
    const KIND: &'static str = "revocation";

    fn key(&self) -> String {
        self.erased.clone().unwrap_or_else(|| self.holder.key())
    }

    fn index(&self) -> Index {
        Index { due: Some(self.due), expires: Some(self.expires), ..self.holder.index() }
    }
}

impl Workspace {
    /// Ends the caller's own sign-in or the app's. An admin may name another `user`.
    pub async fn sign_out(&self, name: &str, user: Option<&str>) -> Result<SignedOut> {
        let holder = match user {
            Some(user) if self.caller.user().is_none_or(|own| **own != *user) => {
                self.caller.require(Right::Manage)?;
                check_label("user", user)?;
                if self.snapshot.connector(name)?.record.oauth()?.1.scope() == AuthScope::App {
                    return Err(Error::invalid("user", format!("{name} is signed in as the app")));
                }
                Holder { connector: name.into(), user: Some(user.into()) }
            }
            _ => self.own_account(name)?.1,
        };
        let Some(revocation) = self.directory.retrying(|| self.detach(&holder)).await? else {
            return Ok(SignedOut { was_signed_in: false, revoked: false, reason: None });
        };
        self.service.0.job_waiting.notify_one();
        let reason = match self.service.revoke(self.name(), &revocation).await? {
            Ok(true) => None,
            Ok(false) => Some("the issuer offers no way to revoke tokens".into()),
            Err(error) => Some(format!("{error}; revoking will be tried again for a day")),
        };
        Ok(SignedOut { was_signed_in: true, revoked: reason.is_none(), reason })
    }

    async fn detach(&self, holder: &Holder) -> Result<Option<Stored<Revocation>>> {
        let mut edit = self.edit().await?;
        let connector = crate::connectors::connector_to_edit(&edit, &holder.connector)?;
        let Some(old) = self.stored_account(&connector, holder).await? else { return Ok(None) };
        let Some(tokens) = old.tokens.clone() else { return Ok(None) };
        // What stays behind keeps the old account's confirmations from serving the next.
        let mut vacant = Account::new(holder.clone(), old.terms, None);
        vacant.lineage = Some(vacant.id.clone());
        super::attach::replace_account(&mut edit, connector, &vacant);
        edit.transaction.put(self.name(), &vacant, Expect::Revision(old.revision));
        let value = Revocation::new(holder.clone(), tokens, FIRST_PAUSE);
        let revision = edit.transaction.put(self.name(), &value, Expect::Anything);
        let what = format!("signed {} out of {}", holder.describe(), holder.connector);
        edit.commit(&self.caller, what).await?;
        Ok(Some(Stored { value, revision }))
    }

    pub(super) async fn revoke_later(&self, holder: &Holder, tokens: &Issued) -> Result<()> {
        let revocation = Revocation::new(holder.clone(), tokens.clone(), Duration::ZERO);
        self.store().put(self.name(), &revocation, Expect::Anything).await
    }

    /// Has the tokens of `user`, or else of the whole workspace, revoked once `edit` has erased
    /// them. They wait in the operator's scope, so the erasure does not depend on their issuers.
    pub(crate) async fn revoke_erased(
        &self,
        edit: &mut Edit<'_>,
        user: Option<&str>,
    ) -> Result<()> {
        let (scope, store) = (self.name(), self.store());
        let theirs = |all| Selection { user: user.map(str::to_owned), ..all };
        let accounts = store.every::<Account>(&theirs(Account::all(scope))).await?;
        let waiting = store.every::<Revocation>(&theirs(Revocation::all(scope))).await?;
        let in_use = accounts.into_iter().filter_map(|account| Revocation::of(account.value));
        for revocation in waiting.into_iter().map(|stored| stored.value).chain(in_use) {
            edit.transaction.put(ROOT, &revocation.erased(self), Expect::Anything);
        }
        Ok(())
    }

    /// Signs everyone out of `old`, unless their sign-ins hold for what replaces it.
    /// Says whether the pinned tools were listed for another kind of account.
    pub(crate) async fn retire_accounts(
        &self,
        edit: &mut Edit<'_>,
        old: &Connector,
        new: Option<&Connector>,
    ) -> Result<bool> {
        if old.terms() == new.and_then(Connector::terms) {
            return Ok(false);
        }
        let all = Account::tagged(self.name(), old.name());
        for account in self.store().every::<Account>(&all).await? {
            if let Some(revocation) = Revocation::of(account.value) {
                edit.put(&revocation);
            }
        }
        edit.delete_tagged::<Account>(old.name());
        edit.delete_tagged::<Demand>(old.name());
        if new.is_none_or(|new| new.spec.auth.is_none() || new.origin() != old.origin()) {
            edit.delete::<Registered>(old.name());
        }
        // A new secret or assertion is no reason to accept a server's changes unseen.
        Ok(old.auth_scope() != new.and_then(Connector::auth_scope))
    }
}

impl Service {
    pub(crate) async fn revoke_due(&self) -> Result<()> {
        let due = self.store().due(Revocation::KIND, Timestamp::now(), BATCH).await?;
        let attempts = due.iter().map(|row| async move {
            let mut revocation = Stored::<Revocation>::decode(row)?;
            let now = Timestamp::now();
            let waited = now.duration_since(revocation.expires - GIVE_UP_AFTER).unsigned_abs();
            revocation.due = now + waited.clamp(FIRST_PAUSE, LONGEST_PAUSE);
            match self.store().save(&row.address.scope, &mut revocation).await {
                Err(error) if error.is_stale() => return Ok(()),
                claimed => claimed?,
            }
            self.revoke(&row.address.scope, &revocation).await.map(drop)
        });
        futures_util::future::join_all(attempts).await.into_iter().collect()
    }

    /// Asks the issuer, and unless that fails, deletes the record.
    async fn revoke(
        &self,
        workspace: &str,
        revocation: &Stored<Revocation>,
    ) -> Result<Result<bool, AuthorizerError>> {
        let revoked = self.authorizer()?.revoke(&revocation.tokens).await;
        if revoked.is_ok() {
            let address = Revocation::address(workspace, &revocation.key());
            let changes = vec![Change::Delete(address, Expect::Revision(revocation.revision))];
            let deleted = self.store().commit(Transaction { changes, ..Transaction::default() });
            match deleted.await.map_err(Error::from) {
                Err(error) if error.is_stale() => {}
                deleted => drop(deleted?),
            }
        }
        Ok(revoked)
    }
}
