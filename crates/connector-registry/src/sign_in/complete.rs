//! Completing a sign-in: storing its grant.

use std::time::Duration;

use connector_directory::Edit;
use connector_model::{
    Result, Secret, SignInProof, SignInView,
    error::Conflict,
    names::random_id,
    ports::{Expect, Issued, Transaction},
    records::ROOT,
};
use mcp_proto::Digest;

use super::{
    Holder, SignIns,
    challenge::OpenChallenge,
    consent,
    grant::{self, Grant},
    history::History,
    revocation::Revocation,
};
use crate::{
    builds,
    client::{Client, ListingError},
    connectors::{Connector, State, UserToken},
    tenant::{CredentialEdit, Tenant},
};

/// How long the answer to a sign-in waits for its tools to be listed.
const TOOLS_WAIT: Duration = Duration::from_secs(10);

/// A change of one grant. The app's changes its connector for everyone; a user's is theirs alone.
pub(super) enum GrantEdit<'a> {
    App(Edit<'a>),
    User(CredentialEdit),
}

impl<'a> GrantEdit<'a> {
    /// Also gives the connector as it is now.
    pub(super) async fn begin(tenant: &'a Tenant, holder: &Holder) -> Result<(Self, Connector)> {
        let Some(user) = &holder.user else {
            let (edit, connector) = tenant.edit_connector(&holder.connector).await?;
            return Ok((Self::App(edit), connector));
        };
        let edit = tenant.edit_credential(user).await?;
        let connector = edit.tenant.connector(&holder.connector)?.record.value.clone();
        Ok((Self::User(edit), connector))
    }

    pub(super) fn transaction(&mut self) -> &mut Transaction {
        match self {
            Self::App(edit) => &mut edit.transaction,
            Self::User(edit) => &mut edit.transaction,
        }
    }

    /// Commits, and drops what `grant`, which has been put already, supersedes. Pins stay.
    pub(super) async fn commit(
        mut self,
        tenant: &Tenant,
        mut connector: Connector,
        grant: &Grant,
        what: String,
    ) -> Result<()> {
        let (workspace, key) = (tenant.name(), grant.holder.key());
        self.transaction().delete::<OpenChallenge>(workspace, &key);
        match self {
            Self::User(mut edit) => {
                edit.transaction.delete::<UserToken>(workspace, &key);
                edit.commit(what).await
            }
            Self::App(mut edit) => {
                (connector.app_sign_in, connector.refusal) = (Some(grant.id.clone()), None);
                if grant.lineage.is_some() {
                    connector.settings_id = random_id("");
                }
                builds::schedule(&mut edit, &mut connector, tenant.now());
                edit.put(&connector);
                edit.commit(&tenant.caller, what).await?;
                tenant.registry.0.job_waiting.notify_one();
                Ok(())
            }
        }
    }
}

impl SignIns {
    /// Completes a sign-in that the caller's user began, and lists the tools that it opens up.
    pub async fn complete(&self, name: &str, proof: SignInProof) -> Result<SignInView> {
        let (tenant, (connector, holder)) = (&self.0, self.signing_in_to(name)?);
        let (terms, issued) = match &proof {
            SignInProof::Code(code) => consent::redeem(tenant, &holder, code).await?,
            SignInProof::IdToken(token) => self.exchange(connector, &holder, token).await?,
        };
        let grant = Grant::new(holder, terms, Some(issued), tenant.now());
        tenant.directory.retrying(|| self.store_grant(grant.clone())).await?;
        // A listing that fails or is slow is tried again on first use.
        let listing = tenant.directory.retrying(|| self.await_tools(name));
        let _ = tokio::time::timeout(TOOLS_WAIT, listing).await;
        Self(tenant.refreshed().await?).status(name).await
    }

    async fn exchange(
        &self,
        connector: &Connector,
        holder: &Holder,
        id_token: &Secret,
    ) -> Result<(Digest, Issued)> {
        let (url, auth, terms) = connector.oauth()?;
        let history = History::load(&self.0, connector, holder).await?;
        let occasion = history.occasion(url, auth);
        let issued = self.0.registry.authorizer()?.obtain(occasion, Some(id_token)).await?;
        history.remember(&self.0, connector, &issued.client).await?;
        Ok((terms, issued))
    }

    async fn store_grant(&self, mut grant: Grant) -> Result<()> {
        let (tenant, holder) = (&self.0, grant.holder.clone());
        let (mut edit, connector) = GrantEdit::begin(tenant, &holder).await?;
        if connector.terms() != Some(grant.terms) {
            return Err(Conflict::SignInOutdated { connector: holder.connector }.into());
        }
        let before = grant::load(tenant, &connector, &holder).await?;
        let was_asked = OpenChallenge::load(tenant, &connector, &holder).await?.is_some();
        // Changing accounts unasked voids what was confirmed for the old one.
        grant.lineage = match before {
            Some(old) if old.tokens.is_some() && old.ended.is_none() && !was_asked => {
                Some(grant.id.clone())
            }
            Some(old) if holder.user.is_some() => old.value.lineage,
            _ => None,
        };
        let transaction = edit.transaction();
        transaction.put(tenant.name(), &grant, Expect::Anything);
        // Some issuers would end the new tokens together with the old.
        transaction.delete::<Revocation>(tenant.name(), &holder.key());
        if let Some(tokens) = &grant.tokens {
            transaction
                .delete::<Revocation>(ROOT, &Revocation::erased_key(tenant, &holder, tokens));
        }
        let what = format!("signed {} in to {}", holder.describe(), holder.connector);
        edit.commit(tenant, connector, &grant, what).await
    }

    async fn await_tools(&self, name: &str) -> Result<()> {
        let client = loop {
            let activity = self.0.activity();
            let latest = self.0.refreshed().await?;
            let connector = latest.connector(name)?.clone();
            if connector.record.state != State::Building {
                break Client::new(latest, connector).await?;
            }
            activity.await;
        };
        let listed = match client.catalogue().await {
            Ok(_) if client.is_watched() => Ok(()),
            Ok(_) => client.check_once().await,
            Err(error) => Err(error),
        };
        if let Err(ListingError::Service(error)) = listed { Err(error) } else { Ok(()) }
    }
}
