//! Noticing that a server has changed its tools, and letting an admin accept that.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use mcp_proto::{Digest, Tool};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::{
    Catalogue, ListingError,
    pinned::{Pending, fingerprints},
};
use crate::{
    Caller, Class, Event, Result, Right, Service, ToolChanges, Workspace,
    connectors::HasConnectors,
    connectors::{Access, LiveConnector},
    error::Conflict,
    ports::{Expect, Peer},
    records::{Record, Stored},
};

/// A server that announces changes without end is listed again no more often than this.
const RECHECK_PAUSE: Duration = Duration::from_secs(1);

/// One tool that its server has changed, added or removed.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Drift {
    /// The name that the server gives it.
    pub name: String,
    /// The pinned definition; none for a new tool.
    #[schemars(with = "Option<Value>")]
    pub before: Option<Tool>,
    /// The definition now; none for a removed tool.
    #[schemars(with = "Option<Value>")]
    pub after: Option<Tool>,
    /// The class of the definition now.
    pub class: Option<Class>,
    /// The reason for that class.
    pub reason: Option<String>,
}

/// All that waits for an admin's review.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct DriftView {
    /// The tools.
    pub changes: Vec<Drift>,
    /// Identifies these changes. Accepting with it fails if the server has moved on.
    #[schemars(with = "String")]
    pub digest: Digest,
}

impl DriftView {
    fn of(catalogues: &[Stored<Catalogue>]) -> Self {
        let mut changes = BTreeMap::new();
        for catalogue in catalogues {
            let Some(pending) = &catalogue.pending else { continue };
            let pinned: HashMap<_, _> =
                catalogue.tools.iter().map(|old| (&old.tool.name, &old.tool)).collect();
            let offered = pending.offered.iter().map(|new| (&new.tool.name, Some(new)));
            for (name, new) in offered.chain(pending.removed.iter().map(|name| (name, None))) {
                let identity =
                    (name.clone(), new.map(|new| new.fingerprint.to_string()).unwrap_or_default());
                changes.entry(identity).or_insert_with(|| Drift {
                    name: name.clone(),
                    before: pinned.get(name).copied().cloned(),
                    after: new.map(|new| new.tool.clone()),
                    class: new.map(|new| new.verdict.class),
                    reason: new.map(|new| new.verdict.reason.clone()),
                });
            }
        }
        let digest = Digest::of(changes.keys().flat_map(|(name, fingerprint)| [name, fingerprint]));
        Self { changes: changes.into_values().collect(), digest }
    }
}

impl Workspace {
    /// How a connector's server has changed its tools since they were pinned.
    pub async fn tool_changes(&self, connector: &str) -> Result<DriftView> {
        self.caller.require(Right::Manage)?;
        self.snapshot.connector(connector)?;
        Ok(DriftView::of(&self.drifted(connector).await?))
    }

    /// Compares a connector's tools with its server's now, without waiting for the next check.
    pub async fn check_connector_tools(&self, name: &str) -> Result<DriftView> {
        self.caller.require(Right::Manage)?;
        let system = self.acting_as(Caller::system()).await?;
        match system.check(self.snapshot.connector(name)?, &Access::default()).await {
            Ok(()) => self.tool_changes(name).await,
            Err(ListingError::Service(error)) => Err(error),
            Err(error) => Err(Conflict::Unlistable { cause: error.to_string() }.into()),
        }
    }

    /// Pins the changed tools. With `seen`, only if they are still the changes with that digest.
    pub async fn accept_tool_changes(&self, name: &str, seen: Option<Digest>) -> Result<DriftView> {
        self.caller.require(Right::Manage)?;
        self.directory
            .retrying(|| async {
                let mut edit = self.edit().await?;
                let mut connector = crate::connectors::connector_to_edit(&edit, name)?;
                let catalogues = self.drifted(name).await?;
                let accepted = DriftView::of(&catalogues);
                if seen.is_some_and(|seen| seen != accepted.digest) {
                    return Err(Conflict::ToolsChangedAgain.into());
                }
                if catalogues.is_empty() {
                    return Ok(accepted);
                }
                for mut catalogue in catalogues {
                    catalogue.accept_pending();
                    edit.put(&catalogue.value);
                    if let (None, Some(built)) = (&catalogue.owner, &mut connector.built) {
                        (built.tool_count, built.sign_in_required) = (catalogue.tools.len(), false);
                        connector.forget_stale_classes(&catalogue.tools);
                    }
                }
                connector.built.iter_mut().for_each(|built| built.pending_changes = 0);
                edit.put(&connector);
                let what = format!("accepted {} changed tools of {name}", accepted.changes.len());
                edit.commit(&self.caller, what).await?;
                Ok(accepted)
            })
            .await
    }

    async fn drifted(&self, connector: &str) -> Result<Vec<Stored<Catalogue>>> {
        let mut all = self
            .service
            .store()
            .every::<Catalogue>(&Catalogue::tagged(self.name(), connector))
            .await?;
        all.retain(|catalogue| catalogue.pending.is_some());
        Ok(all)
    }

    /// Lists the server's tools for `access`, and stores how they differ from the pinned ones.
    pub(crate) async fn check(
        &self,
        connector: &LiveConnector,
        access: &Access,
    ) -> Result<(), ListingError> {
        let Some(mut stored) = self.stored_catalogue(connector, access).await? else {
            return Ok(());
        };
        let now = self.survey(connector, access, Some(&stored)).await?;
        let changes = crate::catalogue::changes_between(&stored.tools, &now.tools);
        let pinned = fingerprints(&stored.tools);
        let pending = (changes.count() > 0).then(|| Pending {
            offered: (now.tools.into_iter())
                .filter(|new| pinned.get(new.tool.name.as_str()) != Some(&new.fingerprint))
                .collect(),
            removed: changes.removed.clone(),
            set_aside: now.set_aside,
        });
        if pending.as_ref().map(Pending::digest) == stored.pending.as_ref().map(Pending::digest) {
            return Ok(());
        }
        stored.pending = pending;
        self.directory.retrying(|| self.store_drift(&stored, &changes)).await?;
        self.void_stale_calls(connector.name()).await;
        Ok(())
    }

    async fn store_drift(
        &self,
        catalogue: &Stored<Catalogue>,
        changes: &ToolChanges,
    ) -> Result<()> {
        let name = &catalogue.connector;
        let mut edit = self.edit().await?;
        let latest = self.store().load::<Catalogue>(self.name(), &catalogue.key).await?;
        // A rebuild or another check has had a later look.
        if latest.is_none_or(|latest| latest.revision != catalogue.revision) {
            return Ok(());
        }
        edit.transaction.put(self.name(), &catalogue.value, Expect::Revision(catalogue.revision));
        let mut connector = crate::connectors::connector_to_edit(&edit, name)?;
        if let Some(built) = &mut connector.built {
            let others = if catalogue.owner.is_some() { built.pending_changes } else { 0 };
            built.pending_changes = changes.count().max(others);
        }
        edit.put(&connector);
        if changes.count() > 0 {
            let event = Event::ToolsChanged { connector: name.clone(), changes: changes.clone() };
            self.service.0.announcer.announce(&mut edit.transaction, self.name(), event);
        }
        let what = format!("{} tools of {name} differ from the pinned ones", changes.count());
        edit.commit(&Caller::system(), what).await
    }
}

impl Service {
    /// Checks a connector whenever the session behind `peer` hears of a change.
    pub(crate) async fn watch_tools(
        self,
        workspace: Arc<str>,
        name: String,
        caller: Caller,
        peer: Arc<dyn Peer>,
    ) {
        let enter = async || {
            let workspace = self.workspace(caller.clone(), &workspace).await?;
            let connector = workspace.snapshot.connector(&name)?.clone();
            let access = workspace.access(&connector).await?;
            Ok::<_, ListingError>((workspace, connector, access))
        };
        let wait_and_check = async || {
            let (workspace, connector, access) = enter().await?;
            let envelope = workspace.listing_envelope(&connector, &access).await?;
            let personal = access.credential.is_some();
            // These hold the session, which would then never close.
            drop((workspace, connector, access));
            let heard =
                tokio::time::timeout(self.config().check_interval, peer.tools_changed(&envelope));
            // The connector's own catalogue has a job for its periodic check.
            if heard.await.is_err() && !personal {
                return Ok(());
            }
            let (mut workspace, connector, access) = enter().await?;
            if access.credential.is_none() {
                workspace.context.caller = Caller::system();
            }
            workspace.check(&connector, &access).await
        };
        let watching = async {
            loop {
                if let Err(error) = wait_and_check().await {
                    tracing::debug!(%workspace, connector = name, %error, "a check failed");
                }
                tokio::time::sleep(RECHECK_PAUSE).await;
            }
        };
        self.0.tasks.stopping().run_until_cancelled(watching).await;
    }
}
