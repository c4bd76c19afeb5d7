//! A catalogue in memory, with the admin's settings applied.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    sync::{Arc, OnceLock},
};

use classifier::Verdict;
use hashbrown::HashTable;
use mcp_proto::{Digest, Tool, text::clean};
use serde_json::value::to_raw_value;
use tool_search::Segment;
use write_gate::Effect;

use super::{
    Catalogue, Definitions, ListedTool, ListingError, Pinned, alias::qualify,
    definition::Definition,
};
use crate::{
    Class, Error, Result, Workspace,
    connectors::{Access, Connector, HandSet, LiveConnector},
    limits::MAX_DESCRIPTION_CHARS,
    names::SEPARATOR,
    ports::Expect,
    records::{Record, Stored},
};

const MAX_TITLE_CHARS: usize = 200;

/// Doubt is strict: the gate takes whatever is not a read for a write.
pub(crate) fn effect_of(class: Class) -> Effect {
    if class == Class::Read { Effect::Read } else { Effect::Write }
}

pub(crate) struct LiveTool {
    pub(crate) definition: Arc<Definition>,
    /// `<connector>__<alias>`, the name that agents use.
    pub(crate) qualified: Arc<str>,
    /// `<connector>.<name>`, the name on the allow list.
    pub(crate) listed_as: Arc<str>,
    /// Of the definition that the server has now, pinned or not.
    pub(crate) fingerprint: Digest,
    /// The classifier's class: the stricter, if the server has changed the tool.
    pub(super) classified: Class,
    pub(crate) class: Class,
    pub(super) reason: String,
    pub(crate) enabled: bool,
    /// Most tools are never shown, so this waits for its first use.
    listed: OnceLock<Arc<ListedTool>>,
}

impl LiveTool {
    fn new(
        connector: &Connector,
        pinned: &Pinned,
        now: Option<&Pinned>,
        definition: Arc<Definition>,
    ) -> Self {
        let name = &pinned.tool.name;
        let setting = connector.tools.get(name).cloned().unwrap_or_default();
        let fingerprint = now.unwrap_or(pinned).fingerprint;
        let (classified, reason) = match now {
            Some(now) if now.verdict.class > pinned.verdict.class => {
                (now.verdict.class, format!("the server has changed it: {}", now.verdict.reason))
            }
            _ => (pinned.verdict.class, pinned.verdict.reason.clone()),
        };
        let class = match setting.hand_set {
            Some(HandSet { class: Class::Write, .. }) => Class::Write,
            Some(set) if classified == Class::Unclassified && set.fingerprint == fingerprint => {
                set.class
            }
            _ => classified,
        };
        Self {
            qualified: qualify(connector.name(), name).into(),
            listed_as: format!("{}.{name}", connector.name()).into(),
            reason: if class == classified {
                reason
            } else {
                format!("set by a person; the classifier said {}: {reason}", classified.as_str())
            },
            enabled: !setting.disabled,
            listed: OnceLock::new(),
            definition,
            fingerprint,
            classified,
            class,
        }
    }

    /// The name that its server gives it.
    pub(crate) fn name(&self) -> &str {
        &self.definition.name
    }

    /// Its name after the connector's, which differs only where the server's would not do.
    pub(crate) fn alias(&self) -> &str {
        self.qualified.split_once(SEPARATOR).map_or("", |(_, alias)| alias)
    }

    pub(crate) fn effect(&self) -> Effect {
        effect_of(self.class)
    }

    /// The tool as an agent is shown it.
    pub(crate) fn listed(&self) -> &Arc<ListedTool> {
        self.listed.get_or_init(|| {
            let tool = self.definition.tool();
            let schema = tool_schema::for_model(self.definition.agent_schema(tool.input_schema));
            Arc::new(ListedTool {
                tool: self.qualified.clone(),
                title: tool.title.as_ref().map(|title| clean(title, MAX_TITLE_CHARS)),
                description: clean(&tool.description, MAX_DESCRIPTION_CHARS),
                input_schema: to_raw_value(&schema).expect("a value serialises"),
                class: self.class,
            })
        })
    }
}

#[derive(Default)]
pub(crate) struct LiveCatalogue {
    /// By qualified name, without those that the connector's filter drops.
    pub(crate) tools: Vec<LiveTool>,
    /// Positions alone, which keeps the table small enough to stay near.
    by_alias: HashTable<u32>,
    hasher: RandomState,
    /// The tools whose own name is not their alias.
    by_name: HashMap<Box<str>, usize>,
    pub(super) set_aside: Vec<mcp_proto::SetAside>,
    /// Whether the server wanted a sign-in before it would list anything.
    pub(crate) is_locked: bool,
    index: OnceLock<Segment>,
}

impl LiveCatalogue {
    pub(super) fn new(
        connector: &Connector,
        catalogue: Catalogue,
        definitions: &Definitions,
    ) -> Self {
        let provided: Arc<[String]> = connector.spec.provided_arguments.keys().cloned().collect();
        let offered = catalogue.pending.iter().flat_map(|pending| &pending.offered);
        let offered: HashMap<_, _> = offered.map(|now| (&now.tool.name, now)).collect();
        let mut tools: Vec<_> = (catalogue.tools.iter())
            .map(|pinned| {
                let unusable = catalogue.pending.as_ref().and_then(|now| now.unusable(pinned));
                let now = offered.get(&pinned.tool.name).copied().or(unusable.as_ref());
                let definition = definitions.share(Definition::new(&pinned.tool, provided.clone()));
                LiveTool::new(connector, pinned, now, definition)
            })
            .filter(|tool| connector.spec.keeps([tool.name(), tool.alias()]))
            .collect();
        tools.sort_by(|a, b| a.qualified.cmp(&b.qualified));
        let (mut by_alias, hasher) = (HashTable::with_capacity(tools.len()), RandomState::new());
        let alias = |at: &u32| tools[*at as usize].alias();
        let hash = |at: &u32| hasher.hash_one(alias(at));
        for at in (0..).take(tools.len()) {
            by_alias.entry(hash(&at), |other| alias(other) == alias(&at), hash).insert(at);
        }
        let renamed = tools.iter().zip(0..).filter(|(tool, _)| tool.name() != tool.alias());
        Self {
            by_name: renamed.map(|(tool, at)| (tool.name().into(), at)).collect(),
            by_alias,
            hasher,
            tools,
            set_aside: catalogue.set_aside,
            is_locked: catalogue.is_locked,
            index: OnceLock::new(),
        }
    }

    /// Until someone signs in, a connector is found as one tool that bears its own name.
    pub(super) fn locked(connector: &Connector) -> Self {
        let (name, about) = (connector.name(), &connector.spec.description);
        let definition = serde_json::json!({
            "name": name,
            "description": format!("Call this to sign in to {name} and get its tools. {about}").trim(),
            "inputSchema": { "type": "object" },
        });
        let tool: Tool = serde_json::from_value(definition).expect("the definition is complete");
        let verdict = Verdict { class: Class::Read, reason: "it only gives a link".into() };
        let definition = Definition::new(&tool, [].into()).into();
        let pinned = Pinned { fingerprint: tool.fingerprint(), tool, verdict };
        let tool = LiveTool {
            qualified: name.into(),
            ..LiveTool::new(connector, &pinned, None, definition)
        };
        Self { tools: vec![tool], is_locked: true, ..Self::default() }
    }

    /// The position of the tool with this alias or else, since agents mean the alias, this name.
    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        let is_it = |at: &u32| self.tools[*at as usize].alias() == name;
        let found = self.by_alias.find(self.hasher.hash_one(name), is_it);
        found.map(|at| *at as usize).or_else(|| self.by_name.get(name).copied())
    }

    pub(crate) fn get(&self, name: &str) -> Option<&LiveTool> {
        self.position(name).map(|at| &self.tools[at])
    }

    pub(super) fn is_indexed(&self) -> bool {
        self.index.get().is_some()
    }

    pub(super) fn index(&self, connector: &Connector) -> &Segment {
        self.index.get_or_init(|| {
            let tools = self.tools.iter().map(|tool| tool.definition.tool());
            Segment::new(connector.name(), &connector.spec.description, tools)
        })
    }
}

impl Workspace {
    /// The tools that are pinned for `access`. A user's own are listed on first use.
    pub(crate) async fn catalogue(
        &self,
        connector: &Arc<LiveConnector>,
        access: &Access,
    ) -> Result<Arc<LiveCatalogue>, ListingError> {
        if let Some(catalogue) = access.catalogue.get() {
            return Ok(catalogue.clone());
        }
        let load = async || {
            let catalogue = match self.stored_catalogue(connector, access).await? {
                Some(stored) if stored.is_locked => {
                    return Ok(Arc::new(LiveCatalogue::locked(&connector.record)));
                }
                Some(stored) => stored.value,
                None if access.credential.is_some() => self.pin_personal(connector, access).await?,
                // The connector has been replaced since this snapshot.
                None => return Err(ListingError::Service(Error::Stale)),
            };
            let (connector, service) = (connector.clone(), self.service.clone());
            let making = move || {
                Arc::new(LiveCatalogue::new(&connector.record, catalogue, &service.0.definitions))
            };
            Ok(tokio::task::spawn_blocking(making).await.map_err(Error::from)?)
        };
        Box::pin(access.catalogue.get_or_try_init(load)).await.cloned()
    }

    pub(super) async fn stored_catalogue(
        &self,
        connector: &LiveConnector,
        access: &Access,
    ) -> Result<Option<Stored<Catalogue>>> {
        let credential = access.credential.as_ref();
        let key = Catalogue::key_of(&connector.record, credential.map(|own| &*own.user));
        let stored = self.store().load::<Catalogue>(self.name(), &key).await?;
        let id = credential.map(|own| &own.id);
        Ok(stored.filter(|stored| stored.owner.as_ref().map(|(_, id)| id) == id))
    }

    async fn pin_personal(
        &self,
        connector: &LiveConnector,
        access: &Access,
    ) -> Result<Catalogue, ListingError> {
        let known = self.stored_catalogue(connector, &Access::default()).await?;
        let catalogue = self.survey(connector, access, known.as_deref()).await?;
        let store = self.store();
        let replaced = store.load::<Catalogue>(self.name(), &catalogue.key()).await?;
        let expect = match &replaced {
            Some(first) if first.owner == catalogue.owner => return Ok(first.value.clone()),
            Some(stale) => Expect::Revision(stale.revision),
            None => Expect::Absent,
        };
        let mut transaction = crate::ports::Transaction::default();
        transaction.requires.push((self.name().into(), self.snapshot.version));
        transaction.put(self.name(), &catalogue, expect);
        store.commit(transaction).await.map_err(Error::from)?;
        Ok(catalogue)
    }
}
