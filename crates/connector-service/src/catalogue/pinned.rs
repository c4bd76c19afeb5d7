//! The stored catalogue.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use classifier::Verdict;
use mcp_proto::{Digest, SetAside, Tool};
use serde::{Deserialize, Serialize};

use crate::{
    Class, ToolChanges,
    connectors::{Connector, HandSet, ToolSetting},
    ports::{Index, ServerInfo},
    records::Record,
};

/// A definition and what the classifier made of it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Pinned {
    pub(crate) tool: Tool,
    pub(crate) fingerprint: Digest,
    pub(crate) verdict: Verdict,
}

/// The tools that one credential was shown.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Catalogue {
    pub(super) key: String,
    pub(super) connector: String,
    /// The user and the id of their credential; none for the connector's own.
    pub(super) owner: Option<(Arc<str>, Arc<str>)>,
    pub(crate) server: ServerInfo,
    pub(crate) tools: Vec<Pinned>,
    pub(super) set_aside: Vec<SetAside>,
    /// What the server lists now, if that differs.
    pub(super) pending: Option<Pending>,
    /// Whether the server wanted a sign-in before it would list anything.
    pub(crate) is_locked: bool,
}

/// How a server's list differs from the pinned one.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Pending {
    /// New tools, and the new definitions of changed ones.
    pub(super) offered: Vec<Pinned>,
    pub(super) removed: Vec<String>,
    pub(super) set_aside: Vec<SetAside>,
}

impl Pending {
    pub(super) fn digest(&self) -> Digest {
        let mut parts: Vec<_> =
            self.offered.iter().map(|new| new.fingerprint.to_string()).collect();
        parts.extend(self.removed.iter().cloned());
        parts.extend(self.set_aside.iter().map(|aside| format!("\0{}", aside.name)));
        parts.sort_unstable();
        Digest::of(parts)
    }

    /// Stands for the new definition of `old`, if its server still lists it and it was set aside.
    pub(super) fn unusable(&self, old: &Pinned) -> Option<Pinned> {
        let name = &old.tool.name;
        let aside = self.set_aside.iter().find(|aside| aside.name == *name)?;
        self.removed.contains(name).then(|| Pinned {
            tool: old.tool.clone(),
            fingerprint: Digest::of([name, &aside.reason]),
            verdict: Verdict { class: Class::Unclassified, reason: aside.reason.clone() },
        })
    }
}

impl Catalogue {
    pub(crate) fn locked(connector: &Connector) -> Self {
        Self {
            key: Self::key_of(connector, None),
            connector: connector.name().into(),
            owner: None,
            server: ServerInfo::default(),
            tools: Vec::new(),
            set_aside: Vec::new(),
            pending: None,
            is_locked: true,
        }
    }

    pub(crate) fn key_of(connector: &Connector, user: Option<&str>) -> String {
        format!("{}/{}", connector.epoch, user.unwrap_or_default())
    }

    /// Every definition that has been classified, pinned or not.
    pub(super) fn classified(&self) -> impl Iterator<Item = &Pinned> {
        self.tools.iter().chain(self.pending.iter().flat_map(|pending| &pending.offered))
    }

    /// Pins what the server lists now.
    pub(super) fn accept_pending(&mut self) {
        let Some(Pending { offered, removed, set_aside }) = self.pending.take() else { return };
        let gone: HashSet<_> =
            removed.iter().chain(offered.iter().map(|new| &new.tool.name)).collect();
        self.tools.retain(|pinned| !gone.contains(&pinned.tool.name));
        self.tools.extend(offered);
        (self.set_aside, self.is_locked) = (set_aside, false);
    }
}

impl Record for Catalogue {
    const KIND: &'static str = "catalogue";

    fn key(&self) -> String {
        self.key.clone()
    }

    fn index(&self) -> Index {
        let user = self.owner.as_ref().map(|(user, _)| user.to_string());
        Index { tag: Some(self.connector.clone()), user, ..Index::default() }
    }
}

pub(crate) fn changes_between(old: &[Pinned], new: &[Pinned]) -> ToolChanges {
    let mut unmatched = fingerprints(old);
    let mut changes = ToolChanges::default();
    for Pinned { tool, fingerprint, .. } in new {
        match unmatched.remove(tool.name.as_str()) {
            None => changes.added.push(tool.name.clone()),
            Some(before) if before != *fingerprint => changes.changed.push(tool.name.clone()),
            Some(_) => {}
        }
    }
    changes.removed = unmatched.into_keys().map(str::to_owned).collect();
    changes.removed.sort_unstable();
    changes
}

pub(super) fn fingerprints(tools: &[Pinned]) -> HashMap<&str, Digest> {
    tools.iter().map(|pinned| (pinned.tool.name.as_str(), pinned.fingerprint)).collect()
}

impl Connector {
    /// Drops each hand-set `read` whose definition has been replaced. Stricter choices stay.
    pub(crate) fn forget_stale_classes(&mut self, tools: &[Pinned]) {
        let now = fingerprints(tools);
        self.tools.retain(|name, setting| {
            setting.hand_set.take_if(|HandSet { class, fingerprint }| {
                *class == Class::Read
                    && now.get(name.as_str()).is_some_and(|now| now != fingerprint)
            });
            *setting != ToolSetting::default()
        });
    }
}
