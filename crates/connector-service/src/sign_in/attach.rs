//! Making tokens an account, and showing how a sign-in stands.

use connector_directory::Edit;
use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use mcp_proto::Digest;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{
    Auth, AuthScope,
    account::{Account, Holder},
    demand::Demand,
    sign_out::Revocation,
};
use crate::{
    ConnectorState, Error, Result, Right, Secret, Workspace, connectors::Connector,
    connectors::HasConnectors, error::Conflict, names::random_id, ports::Issued, records::ROOT,
};

/// How long the answer to a sign-in waits for its tools to be listed.
const TOOLS_WAIT: Duration = Duration::from_secs(10);

/// What completes a sign-in.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub enum SignInProof {
    /// The code that the browser brought to the return URL, or that its page showed.
    Code(Secret),
    /// The user's ID token from the connector's `identityProvider`. Nothing is begun first.
    IdToken(Secret),
}

/// How the caller's user, or the app, stands with a connector.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SignInView {
    /// Whose account calls are made with.
    pub scope: AuthScope,
    /// The user, if it is theirs.
    pub user: Option<Arc<str>>,
    /// Whether there are tokens that are not known to have ended.
    pub signed_in: bool,
    /// Why they have ended.
    pub reason: Option<String>,
    /// Who issued them.
    pub issuer: Option<String>,
    /// The OAuth scopes that were asked for.
    pub scopes: Vec<String>,
    /// When the sign-in was completed.
    #[schemars(with = "Option<String>")]
    pub signed_in_at: Option<Timestamp>,
}

impl Connector {
    pub(super) fn oauth(&self) -> Result<(&Url, &Auth, Digest)> {
        match (self.url(), &self.spec.auth, self.terms()) {
            (Some(url), Some(auth), Some(terms)) => Ok((url, auth, terms)),
            _ => Err(Conflict::NoOAuth { connector: self.name().into() }.into()),
        }
    }
}

/// Stores a sign-in or sign-out, and drops what belonged to the one before.
pub(super) fn replace_account(edit: &mut Edit<'_>, mut connector: Connector, account: &Account) {
    match &account.holder.user {
        Some(user) => crate::connectors::clear_personal(edit, &mut connector, user),
        None => {
            connector.app_sign_in = Some(account.id.clone());
            if account.lineage.is_some() {
                connector.settings_id = random_id("");
            }
            crate::connectors::start_build(edit, &mut connector);
        }
    }
    edit.delete::<Demand>(&account.holder.key());
    // The new revision drops what replicas have in memory.
    edit.put(&connector);
}

impl Workspace {
    /// A connector with `auth`, and the account in it that the caller may look after.
    pub(super) fn own_account(&self, name: &str) -> Result<(&Connector, Holder)> {
        let connector = self.snapshot.connector(name)?;
        // A member lacks the attributes that their agent's key is shown the connector for.
        let is_visible = self.caller.role().may(Right::Observe)
            || connector.rules().is_ok_and(|rules| rules.is_visible(&self.caller.session(None)));
        if !is_visible {
            return Err(Error::missing("connector", name));
        }
        if connector.record.oauth()?.1.scope() == AuthScope::App {
            self.caller.require(Right::Manage)?;
        }
        Ok((&connector.record, self.holder(&connector.record)?))
    }

    pub(super) fn signing_in_to(&self, name: &str) -> Result<(&Connector, Holder)> {
        let (connector, holder) = self.own_account(name)?;
        if connector.oauth()?.1.is_unattended() {
            return Err(Conflict::NoSignIn { connector: name.into() }.into());
        }
        self.require_connectors()?;
        Ok((connector, holder))
    }

    /// How the caller's user or, if the connector's scope is `app`, the app is signed in.
    pub async fn sign_in_status(&self, connector: &str) -> Result<SignInView> {
        let (connector, holder) = self.own_account(connector)?;
        let account = self.stored_account(connector, &holder).await?.map(|stored| stored.value);
        let account = account.filter(|account| account.tokens.is_some());
        let tokens = account.as_ref().and_then(|account| account.tokens.as_ref());
        Ok(SignInView {
            scope: connector.oauth()?.1.scope(),
            user: holder.user,
            signed_in: account.as_ref().is_some_and(|account| account.ended.is_none()),
            reason: account.as_ref().and_then(|account| account.ended.clone()),
            issuer: tokens.map(|tokens| tokens.issuer.clone()),
            scopes: tokens.map(|tokens| tokens.scopes.clone()).unwrap_or_default(),
            signed_in_at: account.as_ref().map(|account| account.signed_in_at),
        })
    }

    /// Completes a sign-in that the caller's user began, and lists the tools that it opens up.
    pub async fn complete_sign_in(&self, name: &str, proof: SignInProof) -> Result<SignInView> {
        let (connector, holder) = self.signing_in_to(name)?;
        let (terms, issued) = match &proof {
            SignInProof::Code(code) => self.redeem(&holder, code).await?,
            SignInProof::IdToken(token) => self.exchange(connector, &holder, token).await?,
        };
        let account = Account::new(holder, terms, Some(issued));
        self.directory.retrying(|| self.attach(account.clone())).await?;
        self.service.0.job_waiting.notify_one();
        // A listing that fails or is slow is tried again on first use.
        let _ = tokio::time::timeout(TOOLS_WAIT, self.await_tools(name)).await;
        self.refreshed().await?.sign_in_status(name).await
    }

    async fn exchange(
        &self,
        connector: &Connector,
        holder: &Holder,
        id_token: &Secret,
    ) -> Result<(Digest, Issued)> {
        let (url, auth, terms) = connector.oauth()?;
        let history = self.history(connector, holder).await?;
        let occasion = history.occasion(url, auth);
        let issued = self.service.authorizer()?.obtain(occasion, Some(id_token)).await?;
        self.remember_client(connector, history.client.as_ref(), &issued.client).await?;
        Ok((terms, issued))
    }

    async fn attach(&self, mut account: Account) -> Result<()> {
        let mut edit = self.edit().await?;
        let (name, key) = (account.holder.connector.clone(), account.holder.key());
        let connector = crate::connectors::connector_to_edit(&edit, &name)?;
        if connector.terms() != Some(account.terms) {
            return Err(Conflict::SignInOutdated { connector: name }.into());
        }
        let before = self.stored_account(&connector, &account.holder).await?;
        let was_asked = self.demand(&connector, &account.holder).await?.is_some();
        // Changing accounts unasked voids what was confirmed for the old one.
        account.lineage = match before {
            Some(old) if old.tokens.is_some() && old.ended.is_none() && !was_asked => {
                Some(account.id.clone())
            }
            Some(old) if account.holder.user.is_some() => old.value.lineage,
            _ => None,
        };
        replace_account(&mut edit, connector, &account);
        edit.put(&account);
        // Some issuers would end the new tokens together with the old.
        edit.delete::<Revocation>(&key);
        if let Some(tokens) = &account.tokens {
            edit.transaction
                .delete::<Revocation>(ROOT, &Revocation::erased_key(self, &account.holder, tokens));
        }
        edit.commit(&self.caller, format!("signed {} in to {name}", account.holder.describe()))
            .await
    }

    async fn await_tools(&self, name: &str) -> Result<()> {
        loop {
            let activity = self.activity();
            let latest = self.refreshed().await?;
            let connector = latest.snapshot.connector(name)?;
            if connector.record.state != ConnectorState::Building {
                let access = latest.access(connector).await?;
                let _ = latest.catalogue(connector, &access).await;
                return Ok(());
            }
            activity.await;
        }
    }
}
