//! A workspace's own settings.

use std::collections::BTreeSet;

use jiff::Timestamp;
use mcp_proto::Digest;
use metering::DEFAULT_PLAN;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;
use write_gate::Mode;

use super::allow_list;
use crate::{
    Error, Result, Right, Service, Workspace, directory::Edit, names::quote, ports::Index,
    records::Record,
};

/// Changes to a workspace. What is left out stays.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct WorkspacePatch {
    /// Its plan. Only the operator sets this.
    pub plan: Option<String>,
    /// Stops every call.
    pub kill_switch: Option<bool>,
    /// Lets agents ask for writes.
    pub agent_writes: Option<bool>,
    /// Whether agents may act or only answer.
    pub mode: Option<Mode>,
    /// The writes that agents may ask for, as `<connector>.<tool>`. `<connector>.*` stands for the
    /// tools that the connector has now.
    pub write_allow_list: Option<Vec<String>>,
    /// Entries to add to that list, whatever else is on it by then.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow_writes: Vec<String>,
    /// Entries to take off it. One that is not on it is an error.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub disallow_writes: Vec<String>,
    /// Whether its members get email, if there is a mail server. It starts on.
    pub send_email: Option<bool>,
}

/// A workspace.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkspaceView {
    /// Its name, which never changes.
    pub name: String,
    /// Its plan.
    pub plan: String,
    /// Whether every call is stopped.
    pub kill_switch: bool,
    /// Whether agents may ask for writes.
    pub agent_writes: bool,
    /// Whether agents may act or only answer.
    pub mode: Mode,
    /// The writes that agents may ask for.
    pub write_allow_list: Vec<String>,
    /// Whether its members get email, if there is a mail server.
    pub send_email: bool,
    /// When it was made.
    #[schemars(with = "String")]
    pub created_at: Timestamp,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Settings {
    pub(crate) created: Timestamp,
    /// The request that made the workspace, so that a repeat of it is recognised.
    pub(super) created_from: Digest,
    pub(crate) plan: SmolStr,
    pub(crate) kill_switch: bool,
    pub(crate) agent_writes: bool,
    pub(crate) mode: Mode,
    /// `<connector>.<tool>`, with the name that the tool's server gives it or with its alias.
    pub(crate) write_allow_list: BTreeSet<String>,
    pub(crate) send_email: bool,
}

impl Record for Settings {
    const KIND: &'static str = "settings";

    fn key(&self) -> String {
        "settings".into()
    }

    fn index(&self) -> Index {
        Index { created: self.created, ..Index::default() }
    }
}

impl Settings {
    pub(super) fn new(created_from: Digest) -> Self {
        Self {
            created: Timestamp::now(),
            created_from,
            plan: DEFAULT_PLAN.into(),
            kill_switch: false,
            agent_writes: false,
            mode: Mode::default(),
            write_allow_list: BTreeSet::new(),
            send_email: true,
        }
    }

    pub(super) fn view(&self, name: &str) -> WorkspaceView {
        WorkspaceView {
            name: name.into(),
            plan: self.plan.to_string(),
            kill_switch: self.kill_switch,
            agent_writes: self.agent_writes,
            mode: self.mode,
            write_allow_list: self.write_allow_list.iter().cloned().collect(),
            send_email: self.send_email,
            created_at: self.created,
        }
    }

    /// Applies `patch`. `existing` is the workspace whose tools the allow list may name.
    pub(super) async fn apply(
        &mut self,
        patch: &WorkspacePatch,
        service: &Service,
        existing: Option<&Workspace>,
    ) -> Result<()> {
        if let Some(plan) = &patch.plan {
            let plans = &service.config().plans;
            if plans.get(plan).is_none() {
                let known = plans.names().collect::<Vec<_>>().join(", ");
                return Err(Error::invalid(
                    "plan",
                    format!("{} is not one of {known}", quote(plan)),
                ));
            }
            self.plan = plan.into();
        }
        self.kill_switch = patch.kill_switch.unwrap_or(self.kill_switch);
        self.agent_writes = patch.agent_writes.unwrap_or(self.agent_writes);
        self.mode = patch.mode.unwrap_or(self.mode);
        self.send_email = patch.send_email.unwrap_or(self.send_email);
        let list = &mut self.write_allow_list;
        if let Some(entries) = &patch.write_allow_list {
            list.clear();
            allow_list::add(list, "writeAllowList", entries, existing).await?;
        }
        allow_list::add(list, "allowWrites", &patch.allow_writes, existing).await?;
        allow_list::remove(list, "disallowWrites", &patch.disallow_writes, existing).await
    }
}

impl Edit<'_> {
    /// A copy of the workspace's settings, to change and put back.
    pub(crate) fn settings(&self) -> Result<Settings> {
        self.snapshot.settings.as_deref().cloned().ok_or(Error::RACED)
    }
}

impl Workspace {
    /// Its settings.
    pub fn view(&self) -> WorkspaceView {
        self.settings.view(self.name())
    }

    /// Changes its settings.
    pub async fn update(&self, patch: WorkspacePatch) -> Result<WorkspaceView> {
        self.caller.require(Right::Manage)?;
        self.service
            .retrying(|| async {
                let mut edit = self.edit().await?;
                let before = edit.settings()?;
                if patch.plan.as_ref().is_some_and(|plan| *plan != before.plan) {
                    self.caller.require(Right::Operate)?;
                }
                let mut settings = before.clone();
                let current = self.refreshed().await?;
                settings.apply(&patch, &self.service, Some(&current)).await?;
                if settings.plan != before.plan {
                    current.change_plan(&settings.plan, &mut edit.transaction).await?;
                }
                if settings != before {
                    edit.put(&settings);
                    edit.commit(&self.caller, describe(&before, &settings)).await?;
                }
                Ok(settings.view(self.name()))
            })
            .await
    }
}

fn describe(before: &Settings, after: &Settings) -> String {
    let fields = |settings: &Settings| {
        [
            format!("plan {}", settings.plan),
            format!("killSwitch {}", settings.kill_switch),
            format!("agentWrites {}", settings.agent_writes),
            format!("mode {}", serde_json::json!(settings.mode)),
            format!("sendEmail {}", settings.send_email),
        ]
    };
    let (old, new) = (&before.write_allow_list, &after.write_allow_list);
    let changes: Vec<_> = (fields(before).into_iter().zip(fields(after)))
        .filter_map(|(old, new)| (old != new).then(|| format!("set {new}")))
        .chain(new.difference(old).map(|tool| format!("allowed {tool}")))
        .chain(old.difference(new).map(|tool| format!("disallowed {tool}")))
        .collect();
    mcp_proto::text::clean(&changes.join(", "), 4_000)
}
