//! What each handle is made of, and the two kinds of change that they commit.

use std::sync::Arc;

use connector_directory::{Caller, Context, Edit};
use connector_model::{
    Result,
    error::Forbidden,
    ports::{Change, Entry, Outcome, Transaction},
};

use crate::{
    Registry,
    connectors::{Connector, LiveConnector},
    sections::{ConnectorSet, short_hash},
};

/// A workspace's users are spread over this many version scopes.
const CREDENTIAL_SCOPES: u16 = 4096;

/// The registry, and one workspace as one caller sees it.
#[derive(Clone)]
pub(crate) struct Tenant {
    pub(crate) registry: Registry,
    pub(crate) context: Context,
}

impl std::ops::Deref for Tenant {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

impl Tenant {
    pub(crate) fn connectors(&self) -> &ConnectorSet {
        self.snapshot.section()
    }

    pub(crate) fn connector(&self, name: &str) -> Result<&Arc<LiveConnector>> {
        self.connectors().find(name)
    }

    pub(crate) async fn refreshed(&self) -> Result<Self> {
        Ok(self.registry.tenant(self.context.refreshed().await?))
    }

    /// The same settings for another caller, whose rights are not checked.
    pub(crate) fn acting_for(&self, caller: &Caller) -> Self {
        let mut other = self.clone();
        other.context.caller = caller.clone();
        other
    }

    pub(crate) fn require_plan(&self) -> Result<()> {
        if self.switches().plan_allows {
            return Ok(());
        }
        Err(Forbidden::Plan { plan: self.settings.plan.to_string() }.into())
    }

    /// Begins an edit of the workspace, with a copy of a connector to change and put back.
    pub(crate) async fn edit_connector(&self, name: &str) -> Result<(Edit<'_>, Connector)> {
        let edit = self.edit().await?;
        let connector = edit.snapshot.section::<ConnectorSet>().find(name)?.record.value.clone();
        Ok((edit, connector))
    }

    pub(crate) async fn report_change(&self, connector: &str) {
        self.registry.ports().observer.connector_changed(&self.registry, self, connector).await;
    }

    /// The scope whose version advances with each change to `user`'s tokens and grants.
    ///
    /// It is not the workspace's, so such a change reloads nothing and makes no other call start
    /// again. It is shared with a few other users, so that it names no one and there are only so
    /// many.
    pub(crate) fn credential_scope(&self, user: &str) -> String {
        format!("{}/{:03x}", self.name(), short_hash(user) % CREDENTIAL_SCOPES)
    }

    /// Begins a change to `user`'s token or grant, on the latest settings.
    pub(crate) async fn edit_credential(&self, user: &str) -> Result<CredentialEdit> {
        self.directory.verify().await?;
        let tenant = self.refreshed().await?;
        let scope = self.credential_scope(user);
        let mut transaction = tenant.transaction();
        transaction.requires.push(self.directory.stamp(&scope).await?.requirement());
        if !self.caller.is_irrevocable() && self.caller.workspace().is_none() {
            let standing = tenant.standing(&self.caller).await?;
            transaction.requires.push(standing.ok_or_else(|| self.caller.revoked())?);
        }
        Ok(CredentialEdit { tenant, transaction, scope })
    }
}

/// Changes to one user's credentials. They commit only if neither those nor the workspace's
/// settings have changed meanwhile.
pub(crate) struct CredentialEdit {
    pub(crate) tenant: Tenant,
    pub(crate) transaction: Transaction,
    scope: String,
}

impl CredentialEdit {
    /// Commits, with `what` in the ledger. The change holds on this replica when this returns.
    pub(crate) async fn commit(self, what: String) -> Result<()> {
        let Self { tenant, mut transaction, scope } = self;
        let entry =
            tenant.caller.entry(tenant.shared_name().clone(), Outcome::Changed, tenant.now());
        transaction.changes.push(Change::Record(Entry { detail: Some(what), ..entry }));
        tenant.directory.advance(&scope, transaction).await
    }
}
