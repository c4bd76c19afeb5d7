//! Having issuers revoke the tokens of grants that have ended, even if they are down just then.

use std::time::Duration;

use connector_directory::{Context, Edit};
use connector_model::{
    Error, Result,
    ports::{AuthorizerError, Change, Expect, Index, Issued, Selection, Transaction},
    records::{ROOT, Record, Stored},
};
use jiff::Timestamp;
use mcp_proto::Digest;
use serde::{Deserialize, Serialize};

use super::{Holder, challenge::OpenChallenge, grant::Grant, history::Registered};
use crate::{Registry, connectors::Connector};

/// The pause before another try is as long as the wait so far, within these bounds.
pub(super) const FIRST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(10 * 60);
const GIVE_UP_AFTER: Duration = Duration::from_secs(24 * 60 * 60);
const BATCH: usize = 16;

/// Tokens that are waiting to be revoked.
#[derive(Serialize, Deserialize)]
pub(super) struct Revocation {
    holder: Holder,
    tokens: Issued,
    pub(super) due: Timestamp,
    expires: Timestamp,
    /// Its key once its holder has been erased.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    erased: Option<String>,
}

impl Revocation {
    /// Due at once.
    pub(super) fn new(holder: Holder, tokens: Issued, now: Timestamp) -> Self {
        Self { holder, tokens, due: now, expires: now + GIVE_UP_AFTER, erased: None }
    }

    fn of(grant: Grant, now: Timestamp) -> Option<Self> {
        Some(Self::new(grant.holder, grant.tokens?, now))
    }

    /// A later workspace of the same name, or another issuer, has another key.
    pub(super) fn erased_key(context: &Context, holder: &Holder, tokens: &Issued) -> String {
        let (holder, created) = (holder.digest(context.name()), context.settings.created);
        Digest::of([&holder, &created.to_string(), &tokens.issuer]).to_string()
    }

    /// The same for the operator's scope, with no name of a user in it.
    fn erased(mut self, context: &Context) -> Self {
        self.erased = Some(Self::erased_key(context, &self.holder, &self.tokens));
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

/// Has the tokens of `user`, or else of the whole workspace, revoked once `edit` has erased them.
/// They wait in the operator's scope, so the erasure does not depend on their issuers.
pub(crate) async fn revoke_erased(
    context: &Context,
    edit: &mut Edit<'_>,
    user: Option<&str>,
) -> Result<()> {
    let (scope, store) = (context.name(), context.store());
    let theirs = |all| Selection { user: user.map(str::to_owned), ..all };
    let grants = store.every::<Grant>(&theirs(Grant::all(scope))).await?;
    let waiting = store.every::<Revocation>(&theirs(Revocation::all(scope))).await?;
    let in_use = grants.into_iter().filter_map(|grant| Revocation::of(grant.value, context.now()));
    for revocation in waiting.into_iter().map(|stored| stored.value).chain(in_use) {
        edit.transaction.put(ROOT, &revocation.erased(context), Expect::Anything);
    }
    Ok(())
}

/// Signs everyone out of `old`, unless their grants hold for what replaces it.
pub(crate) async fn retire_grants(
    context: &Context,
    edit: &mut Edit<'_>,
    old: &Connector,
    new: Option<&Connector>,
) -> Result<()> {
    if old.terms() == new.and_then(Connector::terms) {
        return Ok(());
    }
    let all = Grant::tagged(context.name(), old.name());
    for grant in context.store().every::<Grant>(&all).await? {
        Revocation::of(grant.value, context.now()).inspect(|revocation| edit.put(revocation));
    }
    edit.delete_tagged::<Grant>(old.name());
    edit.delete_tagged::<OpenChallenge>(old.name());
    if new.is_none_or(|new| new.spec.auth.is_none() || new.origin() != old.origin()) {
        edit.delete::<Registered>(old.name());
    }
    Ok(())
}

pub(crate) fn start(registry: &Registry) {
    registry.0.tasks.repeat("revoking tokens", FIRST_PAUSE, registry, revoke_due);
}

async fn revoke_due(registry: Registry) -> Result<()> {
    let (registry, store) = (&registry, registry.0.directory.store());
    let now = registry.0.directory.now();
    let due = store.claim_due::<Revocation>(now, now + LONGEST_PAUSE, BATCH, &[]).await?;
    let attempts = due.into_iter().map(|(scope, mut revocation)| async move {
        let waited = now.duration_since(revocation.expires - GIVE_UP_AFTER).unsigned_abs();
        revocation.due = now + waited.clamp(FIRST_PAUSE, LONGEST_PAUSE);
        match store.save(&scope, &mut revocation).await {
            Err(error) if error.is_stale() => return Ok(()),
            claimed => claimed?,
        }
        revoke(registry, &scope, &revocation).await.map(drop)
    });
    futures_util::future::join_all(attempts).await.into_iter().collect()
}

/// Asks the issuer, and unless that fails, deletes the record.
pub(super) async fn revoke(
    registry: &Registry,
    scope: &str,
    revocation: &Stored<Revocation>,
) -> Result<Result<bool, AuthorizerError>> {
    let revoked = registry.authorizer()?.revoke(&revocation.tokens).await;
    if revoked.is_ok() {
        let address = Revocation::address(scope, &revocation.key());
        let changes = vec![Change::Delete(address, Expect::Revision(revocation.revision))];
        let transaction = Transaction { changes, ..Transaction::default() };
        match registry.0.directory.store().commit(transaction).await.map_err(Error::from) {
            Err(error) if error.is_stale() => {}
            deleted => drop(deleted?),
        }
    }
    Ok(revoked)
}
