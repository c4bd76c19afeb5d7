//! The tools of a connector, as an admin sees and changes them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use mcp_proto::SetAside;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Catalogue, ListingError, LiveCatalogue, LiveTool};
use crate::{
    Class, Error, Page, Paging, Result, Right, Workspace,
    connectors::HasConnectors,
    connectors::{Connector, HandSet, ToolSetting},
    error::NotFound,
    limits::{MAX_ALLOW_LIST, MAX_PAGE},
    names::suggest,
    records::Record,
};

/// Users' catalogues that an admin's view of a connector is drawn from.
const MAX_REVIEWED_CATALOGUES: usize = 50;

/// A tool, for an admin.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolView {
    /// The name that its server gives it.
    pub name: String,
    /// The name that agents call it by.
    pub tool: Arc<str>,
    /// Its pinned description.
    pub description: String,
    /// Its pinned input schema.
    pub input_schema: Value,
    /// The class that applies.
    pub class: Class,
    /// Why.
    pub reason: String,
    /// The classifier's class, which decides what a person may change it to.
    pub classified_as: Class,
    /// Whether agents have it.
    pub enabled: bool,
    /// Whether the write allow list has it.
    pub allow_listed: bool,
}

/// A page of a connector's tools.
#[derive(Debug, Clone)]
pub struct ToolsView {
    /// The tools, by the name that agents use.
    pub tools: Page<ToolView>,
    /// What the server lists and cannot be used.
    pub set_aside: Vec<SetAside>,
}

/// Changes to a tool. What is left out stays.
#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct ToolPatch {
    /// Whether agents have it.
    pub enabled: Option<bool>,
    /// Its class. A tool that the classifier calls `write` stays one.
    pub class: Option<Class>,
    /// Whether the write allow list has it.
    pub allow_listed: Option<bool>,
}

/// Changes to one of several tools.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolChange {
    /// The tool's own name or its alias.
    pub name: String,
    /// The changes.
    #[serde(flatten)]
    pub patch: ToolPatch,
}

impl Workspace {
    /// A connector's tools; with `class`, only those of that class.
    pub async fn connector_tools(
        &self,
        connector: &str,
        class: Option<Class>,
        paging: &Paging,
    ) -> Result<ToolsView> {
        self.caller.require(Right::Manage)?;
        self.snapshot.connector(connector)?;
        let catalogues = self.catalogues_of(connector).await?;
        let all = catalogues.iter().rev().flat_map(|catalogue| &catalogue.tools);
        let distinct: BTreeMap<_, _> = all.map(|tool| (&tool.qualified, tool)).collect();
        let wanted =
            distinct.into_values().filter(|tool| class.is_none_or(|class| tool.class == class));
        let paging = Paging { limit: paging.limit.or(Some(MAX_PAGE)), ..paging.clone() };
        Ok(ToolsView {
            tools: Page::by_name(wanted, &paging, |tool| &tool.qualified)?
                .map(|tool| self.tool_view(tool)),
            set_aside: catalogues.first().map(|first| first.set_aside.clone()).unwrap_or_default(),
        })
    }

    /// Changes some of a connector's tools, all of them or none.
    pub async fn update_tools(&self, name: &str, changes: &[ToolChange]) -> Result<Vec<ToolView>> {
        self.caller.require(Right::Manage)?;
        self.directory
            .retrying(|| async {
                let mut edit = self.edit().await?;
                let mut connector = crate::connectors::connector_to_edit(&edit, name)?;
                let catalogues = self.refreshed().await?.catalogues_of(name).await?;
                let (mut settings, mut done) = (edit.settings()?, Vec::new());
                for ToolChange { name, patch } in changes {
                    let tool = find(&catalogues, name)?;
                    let list = &mut settings.write_allow_list;
                    done.extend(patch.allow_listed.map(|allowed| set_listed(list, tool, allowed)));
                    if patch.allow_listed.is_none()
                        || patch.enabled.is_some()
                        || patch.class.is_some()
                    {
                        done.push(apply(&mut connector, tool, *patch)?);
                    }
                }
                if settings.write_allow_list.len() > MAX_ALLOW_LIST {
                    return Err(Error::limit(MAX_ALLOW_LIST, "entries on the write allow list"));
                }
                edit.put(&settings);
                connector.tools.retain(|_, setting| *setting != ToolSetting::default());
                edit.put(&connector);
                edit.commit(&self.caller, mcp_proto::text::clean(&done.join(", "), 4_000)).await
            })
            .await?;
        self.void_stale_calls(name).await;
        let workspace = self.refreshed().await?;
        let catalogues = workspace.catalogues_of(name).await?;
        // A view can be a thousand times the size of the change that names it.
        let (mut views, mut shown) = (Vec::new(), BTreeSet::new());
        for change in changes {
            let tool = find(&catalogues, &change.name)?;
            views.extend(shown.insert(tool.name()).then(|| workspace.tool_view(tool)));
        }
        Ok(views)
    }

    /// The connector's own catalogue, then some of its users'. Empty if it is not built.
    pub(crate) async fn catalogues_of(&self, name: &str) -> Result<Vec<Arc<LiveCatalogue>>> {
        let built = self.snapshot.connectors().get(name).filter(|live| live.record.built.is_some());
        let Some(connector) = built else { return Ok(Vec::new()) };
        let live = |stored| {
            Arc::new(LiveCatalogue::new(&connector.record, stored, &self.service.0.definitions))
        };
        let mut catalogues = match self.catalogue(connector, &connector.shared).await {
            Ok(shared) if shared.is_locked => vec![live(Catalogue::locked(&connector.record))],
            Ok(shared) => vec![shared],
            Err(ListingError::Service(error)) => return Err(error),
            Err(ListingError::Upstream(_) | ListingError::Credential(_)) => Vec::new(),
        };
        if connector.record.has_user_credentials {
            let some = Paging { limit: Some(MAX_REVIEWED_CATALOGUES), cursor: None };
            let stored = self
                .service
                .store()
                .page::<Catalogue>(&Catalogue::tagged(self.name(), name), &some)
                .await?;
            let personal = stored.items.into_iter().filter(|stored| stored.owner.is_some());
            catalogues.extend(personal.map(|stored| live(stored.value)));
        }
        Ok(catalogues)
    }

    pub(crate) fn is_allow_listed(&self, tool: &LiveTool) -> bool {
        let list = &self.settings.write_allow_list;
        list.contains(&*tool.listed_as) || list.contains(&listed_by_alias(tool))
    }

    fn tool_view(&self, tool: &LiveTool) -> ToolView {
        let mcp_proto::Tool { description, input_schema, .. } = tool.definition.tool();
        ToolView {
            name: tool.name().into(),
            tool: tool.qualified.clone(),
            description,
            input_schema,
            class: tool.class,
            reason: tool.reason.clone(),
            classified_as: tool.classified,
            enabled: tool.enabled,
            allow_listed: self.is_allow_listed(tool),
        }
    }
}

fn find<'a>(catalogues: &'a [Arc<LiveCatalogue>], name: &str) -> Result<&'a LiveTool> {
    catalogues.iter().find_map(|catalogue| catalogue.get(name)).ok_or_else(|| {
        let names = catalogues.iter().flat_map(|catalogue| &catalogue.tools).map(LiveTool::name);
        NotFound::Named { what: "tool", name: name.into(), suggestion: suggest(name, names) }.into()
    })
}

/// An entry made before the connector was built may have the alias.
fn listed_by_alias(tool: &LiveTool) -> String {
    tool.qualified.replacen("__", ".", 1)
}

/// Returns what was done, for the ledger.
fn set_listed(list: &mut BTreeSet<String>, tool: &LiveTool, allowed: bool) -> String {
    list.remove(&listed_by_alias(tool));
    if allowed {
        list.insert(tool.listed_as.to_string());
        return format!("allowed {}", tool.listed_as);
    }
    list.remove(&*tool.listed_as);
    format!("disallowed {}", tool.listed_as)
}

/// Returns what was done, for the ledger.
fn apply(connector: &mut Connector, tool: &LiveTool, patch: ToolPatch) -> Result<String> {
    let setting = connector.tools.entry(tool.name().into()).or_default();
    setting.disabled = patch.enabled.map_or(setting.disabled, |enabled| !enabled);
    let class = patch.class.unwrap_or(tool.class);
    setting.hand_set = match (tool.classified, class) {
        _ if patch.class.is_none() => setting.hand_set,
        (classified, chosen) if classified == chosen => None,
        (Class::Unclassified, _) | (Class::Read, Class::Write) => {
            Some(HandSet { class, fingerprint: tool.fingerprint })
        }
        (classified, _) => {
            let (name, from, to) = (&tool.listed_as, classified.as_str(), class.as_str());
            let problem = format!("{name} is a {from} and cannot be made {to}: {}", tool.reason);
            return Err(Error::invalid("class", problem));
        }
    };
    let switch = if setting.disabled { "disabled" } else { "enabled" };
    Ok(format!("set {} to {}, {switch}", tool.listed_as, class.as_str()))
}
