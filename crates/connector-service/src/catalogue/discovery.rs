//! The tools that an agent has: listing and searching them.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use futures_util::future::join_all;
use mcp_proto::text::clean;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, value::RawValue};

use super::{ListingError, LiveCatalogue};
use crate::{
    Class, Error, Page, Paging, Result, Right, Workspace,
    connectors::HasConnectors,
    connectors::LiveConnector,
    limits::{MAX_DESCRIPTION_CHARS, MAX_QUERY_BYTES, SEARCH_WAIT},
    names::split_tool,
    page::checked_limit,
    sign_in::Shortfall,
};

const DEFAULT_RESULTS: usize = 10;

/// A tool as an agent is shown it. Its texts are its server's, cleaned, and not to be trusted.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListedTool {
    /// The name to call it by.
    pub tool: Arc<str>,
    /// A name for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// What it does.
    pub description: String,
    /// Its arguments, less those that the application provides.
    #[schemars(with = "Value")]
    pub input_schema: Box<RawValue>,
    /// Anything but `read` needs a person's confirmation.
    pub class: Class,
}

/// A connector as an agent is shown it.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ConnectorSummary {
    /// Its name.
    pub name: String,
    /// What an admin says that it is good for.
    pub description: String,
    /// The server's own advice, which is not to be trusted.
    pub instructions: Option<String>,
    /// Whether a result may be cut short.
    pub caps_output: bool,
}

/// A connector and the tools that the caller has in it.
type Shelf = (Arc<LiveConnector>, Arc<LiveCatalogue>);

impl Workspace {
    /// The connectors that the caller has.
    pub fn connector_summaries(&self) -> Result<Vec<ConnectorSummary>> {
        self.caller.require(Right::Call)?;
        let summary = |connector: Arc<LiveConnector>| {
            let record = &connector.record;
            ConnectorSummary {
                name: connector.name().into(),
                description: clean(&record.spec.description, MAX_DESCRIPTION_CHARS),
                instructions: record
                    .built
                    .as_ref()
                    .and_then(|built| built.server.instructions.clone()),
                caps_output: record.spec.max_output_bytes.is_some(),
            }
        };
        Ok(self.visible_connectors().into_iter().map(summary).collect())
    }

    /// Changes when the caller's connectors or their tools may have. It costs no I/O.
    pub fn tools_stamp(&self) -> u64 {
        let mut stamp = DefaultHasher::new();
        for connector in self.visible_connectors() {
            (connector.name(), connector.record.revision).hash(&mut stamp);
        }
        stamp.finish()
    }

    /// The caller's tools, by name.
    pub async fn list_tools(&self, paging: &Paging) -> Result<Page<Arc<ListedTool>>> {
        let shelves = self.shelves().await?;
        let tools =
            shelves.iter().flat_map(|(_, catalogue)| &catalogue.tools).filter(|tool| tool.enabled);
        Ok(Page::by_name(tools, paging, |tool| &tool.qualified)?.map(|tool| tool.listed().clone()))
    }

    /// The caller's tools that best fit `query`, best first. An empty query lists them.
    pub async fn search_tools(
        &self,
        query: &str,
        limit: Option<usize>,
    ) -> Result<Vec<Arc<ListedTool>>> {
        let limit = checked_limit(limit, DEFAULT_RESULTS)?;
        if query.len() > MAX_QUERY_BYTES {
            return Err(Error::invalid("query", format!("it is over {MAX_QUERY_BYTES} bytes")));
        }
        if query.trim().is_empty() {
            return Ok(self.list_tools(&Paging { limit: Some(limit), cursor: None }).await?.items);
        }
        let shelves = self.shelves().await?;
        if !shelves.iter().all(|(_, catalogue)| catalogue.is_indexed()) {
            let shelves = shelves.clone();
            let index =
                move || shelves.iter().for_each(|(of, catalogue)| _ = catalogue.index(&of.record));
            tokio::task::spawn_blocking(index).await?;
        }
        let segments: Vec<_> =
            shelves.iter().map(|(of, catalogue)| catalogue.index(&of.record)).collect();
        let at = |shelf: usize, tool: usize| &shelves[shelf].1.tools[tool];
        let hits =
            tool_search::search(&segments, query, limit, |shelf, tool| at(shelf, tool).enabled);
        // The index knows the servers' names, and not our aliases.
        let named = split_tool(query.trim()).and_then(|(connector, tool)| {
            shelves
                .iter()
                .find(|(of, _)| of.name() == connector)?
                .1
                .get(tool)
                .filter(|tool| tool.enabled)
        });
        let others = hits.iter().map(|hit| at(hit.segment, hit.tool));
        let others =
            others.filter(|tool| named.is_none_or(|named| named.qualified != tool.qualified));
        Ok(named.into_iter().chain(others).take(limit).map(|tool| tool.listed().clone()).collect())
    }

    fn visible_connectors(&self) -> Vec<Arc<LiveConnector>> {
        let (session, allowed) = (self.caller.session(None), self.switches().plan_allows);
        let all = self.snapshot.connectors().values();
        all.filter(|connector| allowed && connector.serves(&session).is_some()).cloned().collect()
    }

    /// A server that is down costs only its own tools.
    pub(crate) async fn shelves(&self) -> Result<Vec<Shelf>> {
        self.caller.require(Right::Call)?;
        self.directory
            .retrying(|| async {
                let workspace = self.refreshed().await?;
                let shelves =
                    workspace.visible_connectors().into_iter().map(|one| workspace.shelf(one));
                join_all(shelves).await.into_iter().filter_map(Result::transpose).collect()
            })
            .await
    }

    async fn shelf(&self, connector: Arc<LiveConnector>) -> Result<Option<Shelf>> {
        let access = self.access(&connector).await?;
        if let Some(catalogue) = access.catalogue.get() {
            return Ok(Some((connector, catalogue.clone())));
        }
        let (workspace, of, personal) =
            (self.clone(), connector.clone(), access.credential.is_some());
        // Spawned, so that a slow listing is there for the next search.
        let loading = tokio::spawn(async move { workspace.catalogue(&of, &access).await });
        let wait = if personal { SEARCH_WAIT } else { std::time::Duration::MAX };
        let Ok(loaded) = tokio::time::timeout(wait, loading).await else { return Ok(None) };
        match loaded? {
            Ok(catalogue) => Ok(Some((connector, catalogue))),
            Err(ListingError::Credential(Shortfall::SignIn { .. })) => {
                let locked = Arc::new(LiveCatalogue::locked(&connector.record));
                Ok(Some((connector, locked)))
            }
            Err(ListingError::Upstream(_) | ListingError::Credential(_)) => Ok(None),
            Err(ListingError::Service(error)) => Err(error),
        }
    }
}
