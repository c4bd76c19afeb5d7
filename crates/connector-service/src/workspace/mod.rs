//! A caller's way into one workspace.

mod allow_list;
mod lifecycle;
mod settings;

use std::{sync::Arc, time::Duration};

use futures_util::FutureExt;
pub use lifecycle::NewWorkspace;
use metering::{CUSTOM_MCP, Plan};
pub(crate) use settings::Settings;
pub use settings::{WorkspacePatch, WorkspaceView};
use write_gate::Switches;

use crate::{
    Caller, Error, Result, Service,
    directory::{Edit, Slot, Snapshot},
    names::is_workspace_name,
    records::ROOT,
};

/// How long another replica's change to a call can go unnoticed by someone waiting for it.
const POLL: Duration = Duration::from_millis(500);

/// One workspace, as one caller may use it. Take a new one for each request.
#[derive(Clone)]
pub struct Workspace {
    pub(crate) service: Service,
    pub(crate) caller: Caller,
    pub(crate) slot: Arc<Slot>,
    pub(crate) snapshot: Arc<Snapshot>,
    pub(crate) settings: Arc<Settings>,
}

impl Service {
    /// Enters a workspace. To a caller from another workspace, it does not exist.
    pub async fn workspace(&self, caller: Caller, name: &str) -> Result<Workspace> {
        if !is_workspace_name(name) || caller.workspace().is_some_and(|home| home != name) {
            return Err(Error::missing("workspace", name));
        }
        let (slot, snapshot) = self.0.directory.get(name).await?;
        let settings =
            snapshot.settings.clone().ok_or_else(|| Error::missing("workspace", name))?;
        Ok(Workspace { service: self.clone(), caller, slot, snapshot, settings })
    }

    /// Begins an edit of the operator's scope or of a workspace that exists.
    pub(crate) async fn edit(&self, scope: &str) -> Result<Edit<'_>> {
        let edit = self.0.directory.edit(scope).await?;
        if scope != ROOT && edit.snapshot.settings.is_none() {
            return Err(Error::missing("workspace", scope));
        }
        Ok(edit)
    }
}

impl Workspace {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.slot.scope
    }

    /// Who is in it.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// The same workspace with its latest settings. Fails if the caller has lost its rights.
    pub async fn refreshed(&self) -> Result<Self> {
        self.acting_as(self.caller.clone()).await
    }

    /// Resolves when a stored call or the settings may have changed, and within half a second.
    /// A change counts from the moment that this is called, not from the first poll.
    pub fn activity(&self) -> impl Future<Output = ()> + Send + '_ {
        tokio::time::timeout(POLL, self.slot.activity.any()).map(drop)
    }

    /// Like [`Workspace::activity`], but not for every change to other calls.
    pub fn activity_of<'a>(&'a self, call_id: &str) -> impl Future<Output = ()> + Send + use<'a> {
        tokio::time::timeout(POLL, self.slot.activity.of_call(call_id)).map(drop)
    }

    pub(crate) async fn acting_as(&self, caller: Caller) -> Result<Self> {
        if self.service.standing(&caller).await?.is_none() {
            return Err(caller.revoked());
        }
        self.service.workspace(caller, self.name()).await
    }

    pub(crate) async fn edit(&self) -> Result<Edit<'_>> {
        self.service.edit(self.name()).await
    }

    /// Whether what this was made from can still be served.
    pub(crate) fn is_current(&self) -> bool {
        self.slot.is_current(&self.snapshot) && self.service.0.directory.is_verified()
    }

    /// A plan that the configuration no longer has gives nothing.
    pub(crate) fn plan(&self) -> &Plan {
        static NOTHING: Plan =
            Plan { features: std::collections::BTreeSet::new(), credits: Some(0), overage: 0 };
        self.service.config().plans.get(&self.settings.plan).unwrap_or(&NOTHING)
    }

    pub(crate) fn switches(&self) -> Switches {
        Switches {
            kill_switch: self.settings.kill_switch,
            plan_allows: self.plan().has(CUSTOM_MCP),
            agent_writes: self.settings.agent_writes,
            mode: self.settings.mode,
        }
    }
}
