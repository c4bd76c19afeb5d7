//! The stored catalogue, and the rules by which its pins change.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use classifier::Verdict;
use connector_model::{
    Class, ToolChanges,
    ports::{Index, ServerInfo},
    records::Record,
};
use mcp_proto::{Digest, SetAside, Tool};
use serde::{Deserialize, Serialize};

use crate::connectors::{Connector, HandSet, ToolSetting};

/// A definition and what the classifier made of it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Pinned {
    pub(crate) tool: Tool,
    pub(crate) fingerprint: Digest,
    pub(crate) verdict: Verdict,
}

/// The tools that are pinned for a connector's own credential, or for one user.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Catalogue {
    pub(crate) key: String,
    pub(crate) connector: String,
    /// The user, and the credential that it was first listed with; none for the connector's own.
    /// It stays the user's under later credentials, so that none of those pins anything unseen.
    pub(crate) owner: Option<(Arc<str>, Arc<str>)>,
    pub(crate) server: ServerInfo,
    pub(crate) tools: Vec<Pinned>,
    pub(crate) set_aside: Vec<SetAside>,
    /// What the server lists now, if that differs.
    pub(crate) pending: Option<Pending>,
    /// Whether the server wants a sign-in before it lists anything. Any pins wait for that.
    pub(crate) is_locked: bool,
}

/// How a server's list differs from the pinned one.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Pending {
    /// New tools, and the new definitions of changed ones.
    pub(crate) offered: Vec<Pinned>,
    pub(crate) removed: Vec<String>,
    set_aside: Vec<SetAside>,
}

impl Pending {
    fn digest(&self) -> Digest {
        let mut parts: Vec<_> = self.offered.iter().map(|new| new.version().to_string()).collect();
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
    /// The connector's own, before its server has listed anything.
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

    /// False until its server has listed its tools once.
    pub(crate) fn has_pins(&self) -> bool {
        !self.is_locked || !self.tools.is_empty()
    }

    /// The new definitions that wait for review.
    pub(crate) fn offered(&self) -> impl Iterator<Item = &Pinned> {
        self.pending.iter().flat_map(|pending| &pending.offered)
    }

    /// Every definition that has been classified, pinned or not.
    pub(crate) fn classified(&self) -> impl Iterator<Item = &Pinned> {
        self.tools.iter().chain(self.offered())
    }

    /// What waits for review.
    pub(crate) fn changes(&self) -> ToolChanges {
        let pinned = fingerprints(&self.tools);
        let names = self.offered().map(|new| new.tool.name.clone());
        let (changed, added) = names.partition(|name| pinned.contains_key(name.as_str()));
        let removed = self.pending.iter().flat_map(|pending| pending.removed.clone()).collect();
        ToolChanges { added, changed, removed }
    }

    /// Keeps the pins, and makes pending how `listed` differs from them. Says whether that is news.
    pub(crate) fn compare(&mut self, listed: Self) -> bool {
        let is_completed = self.complete(&listed);
        let (changes, pinned) =
            (changes_between(&self.tools, &listed.tools), versions(&self.tools));
        let pending = (changes.count() > 0).then(|| Pending {
            offered: (listed.tools.into_iter())
                .filter(|new| pinned.get(new.tool.name.as_str()) != Some(&new.version()))
                .collect(),
            removed: changes.removed,
            set_aside: listed.set_aside,
        });
        let earlier = std::mem::replace(&mut self.pending, pending);
        is_completed
            || earlier.as_ref().map(Pending::digest) != self.pending.as_ref().map(Pending::digest)
    }

    /// Release 0.1.0 kept neither a server's capabilities nor what a definition has for clients, so
    /// the first sight of those pins them. Says whether this was that.
    fn complete(&mut self, listed: &Self) -> bool {
        let is_partial = self.server.capabilities.is_none() && self.has_pins();
        if !is_partial || listed.server.capabilities.is_none() {
            return false;
        }
        let extras: HashMap<_, _> =
            listed.tools.iter().map(|new| (new.fingerprint, &new.tool.extra)).collect();
        for pinned in &mut self.tools {
            pinned.tool.extra =
                extras.get(&pinned.fingerprint).copied().cloned().unwrap_or_default();
        }
        self.server.capabilities = listed.server.capabilities;
        self.server.extra.clone_from(&listed.server.extra);
        true
    }

    /// Takes from a new build all that needs no review: the verdicts on unchanged definitions, and
    /// what the server says of itself.
    pub(crate) fn refresh(&mut self, listed: &Self) {
        self.complete(listed);
        let verdicts: HashMap<_, _> =
            listed.tools.iter().map(|new| (new.fingerprint, &new.verdict)).collect();
        for pinned in &mut self.tools {
            if let Some(verdict) = verdicts.get(&pinned.fingerprint) {
                pinned.verdict.clone_from(verdict);
            }
        }
        (self.server, self.is_locked) = (listed.server.clone(), false);
        self.set_aside.clone_from(&listed.set_aside);
    }

    /// Takes out the definitions that `needs_review`. One that `earlier` has under the same name
    /// is pinned in its place. Says whether there were any.
    pub(crate) fn withhold(
        &mut self,
        earlier: &[Pinned],
        needs_review: impl Fn(&Pinned) -> bool,
    ) -> bool {
        let withheld: HashSet<_> =
            self.tools.extract_if(.., |new| needs_review(new)).map(|new| new.tool.name).collect();
        self.tools.extend(earlier.iter().filter(|old| withheld.contains(&old.tool.name)).cloned());
        !withheld.is_empty()
    }

    /// Pins what the server lists now.
    pub(crate) fn accept_pending(&mut self) {
        let Some(Pending { offered, removed, set_aside }) = self.pending.take() else { return };
        let gone: HashSet<_> =
            removed.iter().chain(offered.iter().map(|new| &new.tool.name)).collect();
        self.tools.retain(|pinned| !gone.contains(&pinned.tool.name));
        self.tools.extend(offered);
        (self.set_aside, self.is_locked) = (set_aside, false);
    }

    /// Drops each hand-set `read` whose definition has been replaced. Stricter choices stay.
    pub(crate) fn forget_stale_classes(&self, connector: &mut Connector) {
        let now = fingerprints(&self.tools);
        connector.tools.retain(|name, setting| {
            setting.hand_set.take_if(|HandSet { class, fingerprint }| {
                *class == Class::Read
                    && now.get(name.as_str()).is_some_and(|now| now != fingerprint)
            });
            *setting != ToolSetting::default()
        });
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

impl Pinned {
    /// Changes with anything that a client is shown. The fingerprint, to which classes and
    /// confirmations are bound, leaves out what only clients use.
    pub(crate) fn version(&self) -> Digest {
        if self.tool.extra.is_empty() { self.fingerprint } else { self.tool.whole_fingerprint() }
    }

    /// Its class with the admin's choice applied, whatever its server has made of it since.
    pub(crate) fn class(&self, connector: &Connector) -> Class {
        class_of(connector, &self.tool.name, self.verdict.class, self.fingerprint)
    }
}

/// A person can make any tool a write, and an unclassified one a read for one exact definition.
pub(super) fn class_of(
    connector: &Connector,
    name: &str,
    classified: Class,
    fingerprint: Digest,
) -> Class {
    match connector.tools.get(name).and_then(|setting| setting.hand_set) {
        Some(HandSet { class: Class::Write, .. }) => Class::Write,
        Some(set) if classified == Class::Unclassified && set.fingerprint == fingerprint => {
            set.class
        }
        _ => classified,
    }
}

pub(crate) fn changes_between(old: &[Pinned], new: &[Pinned]) -> ToolChanges {
    let mut unmatched = versions(old);
    let mut changes = ToolChanges::default();
    for new @ Pinned { tool, .. } in new {
        match unmatched.remove(tool.name.as_str()) {
            None => changes.added.push(tool.name.clone()),
            Some(before) if before != new.version() => changes.changed.push(tool.name.clone()),
            Some(_) => {}
        }
    }
    changes.removed = unmatched.into_keys().map(str::to_owned).collect();
    changes.removed.sort_unstable();
    changes
}

fn versions(tools: &[Pinned]) -> HashMap<&str, Digest> {
    tools.iter().map(|pinned| (pinned.tool.name.as_str(), pinned.version())).collect()
}

fn fingerprints(tools: &[Pinned]) -> HashMap<&str, Digest> {
    tools.iter().map(|pinned| (pinned.tool.name.as_str(), pinned.fingerprint)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn catalogue(rest_of_tool: &str, knows_capabilities: bool) -> Catalogue {
        let tool = Tool::parse(&format!(r#"{{"name":"get_chart"{rest_of_tool}}}"#)).unwrap();
        let verdict = Verdict { class: Class::Read, reason: String::new() };
        let capabilities = knows_capabilities.then(Default::default);
        Catalogue {
            key: String::new(),
            connector: String::new(),
            owner: None,
            server: ServerInfo { capabilities, ..ServerInfo::default() },
            tools: vec![Pinned { fingerprint: tool.fingerprint(), tool, verdict }],
            set_aside: Vec::new(),
            pending: None,
            is_locked: false,
        }
    }

    #[test]
    fn pins_of_the_first_release_gain_their_meta_once_and_keep_their_fingerprints() {
        let mut pins = catalogue("", false);
        let fingerprint = pins.tools[0].fingerprint;
        assert!(pins.compare(catalogue(r#","_meta":{"view":1}"#, true)));
        assert!(pins.pending.is_none());
        assert_eq!(pins.tools[0].tool.fingerprint(), fingerprint);

        pins.compare(catalogue(r#","_meta":{"view":2}"#, true));
        assert_eq!(pins.changes().changed, ["get_chart"]);
        assert_eq!(pins.tools[0].tool.extra["_meta"]["view"], 1);
    }
}
