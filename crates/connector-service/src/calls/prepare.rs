//! Gathering the facts of a call and taking it through every gate but the confirmation.

use std::sync::Arc;

use mcp_proto::{Arguments, Digest};
use write_gate::{Binding, Call, Cleared, Effect, Gate, Refusal, Scope, ToolFacts};

use super::{Intent, Status, answer::Ending, stored::StoredCall};
use crate::{
    Error, Workspace,
    catalogue::{ListingError, LiveCatalogue, LiveTool},
    connectors::HasConnectors,
    connectors::{Access, LiveConnector},
    credits::Credit,
    names::{quote, split_tool, suggest},
    ports::Envelope,
    sign_in::Shortfall,
};

/// Why a call goes no further.
pub(super) enum Halt {
    /// It has its answer, and nothing was sent.
    Ended(Box<Ending>),
    Error(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<Ending> for Halt {
    fn from(ending: Ending) -> Self {
        Self::Ended(Box::new(ending))
    }
}

impl From<Refusal> for Halt {
    fn from(refusal: Refusal) -> Self {
        Ending::from(refusal).into()
    }
}

fn failed(reason: String) -> Halt {
    Ending::because(Status::Failed, reason).into()
}

/// A tool, and the way to it.
pub(super) struct Route {
    pub(super) connector: Arc<LiveConnector>,
    pub(super) access: Arc<Access>,
    catalogue: Arc<LiveCatalogue>,
    position: usize,
}

impl Route {
    pub(super) fn tool(&self) -> &LiveTool {
        &self.catalogue.tools[self.position]
    }

    /// The agent's own arguments, as they are checked and sent.
    pub(super) fn own_arguments(&self, intent: &Intent) -> Arguments {
        let mut own = intent.arguments.clone();
        self.tool().definition.check(&mut own);
        own
    }

    pub(super) fn call(&self, mut arguments: Arguments, provided: &Arguments) -> Call {
        for (name, value) in provided.iter() {
            arguments.insert(name.into(), value.clone());
        }
        Call { tool: self.tool().listed_as.clone(), effect: self.tool().effect(), arguments }
    }

    pub(super) fn binding(&self, workspace: &Workspace) -> Binding {
        Binding {
            caller: workspace.caller.digest(),
            target: target(&self.connector, self.tool()),
            credential: Digest::of(self.access.lineage.as_deref()),
        }
    }
}

/// Changes with the connector's settings, the tool's definition, and how it is gated.
pub(super) fn target(connector: &LiveConnector, tool: &LiveTool) -> Digest {
    let settings = connector.record.settings_id.as_bytes();
    Digest::of([settings, tool.fingerprint.as_ref(), &[tool.effect() as u8]])
}

/// A call that lacks a confirmation at most.
pub(super) struct Prepared {
    pub(super) route: Route,
    pub(super) cleared: Cleared,
    /// None if an earlier round has paid.
    pub(super) credit: Option<Credit>,
    pub(super) provided: Arguments,
    pub(super) envelope: Envelope,
}

impl Workspace {
    /// A `held` call keeps the provided arguments and the session that it was stored with.
    pub(super) async fn prepare(
        &self,
        intent: &Intent,
        held: Option<&StoredCall>,
    ) -> Result<Prepared, Halt> {
        let admitted = write_gate::admit(self.switches())?;
        let route = self.route(intent).await?;
        let clearing = async {
            let (connector, tool) = (&route.connector, route.tool());
            let rules = connector.rules().map_err(Error::clone)?;
            let session = held.map_or(&*intent.session, |held| &held.session);
            let scope = Scope { session, tool_name: tool.name(), call_id: &intent.call_id };

            let mut own = intent.arguments.clone();
            let facts = ToolFacts {
                enabled: tool.enabled,
                argument_faults: tool.definition.check(&mut own),
                allow_listed: tool.effect() == Effect::Write && self.is_allow_listed(tool),
            };
            let provided =
                held.map_or_else(|| rules.provide(scope), |held| Ok(held.provided.clone()));
            let call = route.call(own, provided.as_ref().unwrap_or(&Arguments::default()));
            let screened = admitted.screen(call, facts)?;
            let provided = provided.map_err(failed)?;

            let judged = screened.judge(self.consult_policies(intent, &route, rules).await?)?;
            let is_paid = held.is_some_and(|held| held.is_paid);
            let credit = if is_paid {
                None
            } else {
                self.service.0.credits.reserve(self, intent.began).await?
            };
            let cleared = judged.fund(is_paid || credit.is_some())?;

            let headers = rules.headers.for_call(scope).map_err(failed)?;
            let traceparent = intent.context.traceparent.clone();
            let mut envelope = Envelope { headers, traceparent, ..Envelope::default() };
            if let Err(shortfall) = self.authorize(connector, &route.access, &mut envelope).await {
                return Err(Box::pin(self.fall_short(connector, shortfall)).await.into());
            }
            Ok((cleared, credit, provided, envelope))
        };
        match clearing.await {
            Ok((cleared, credit, provided, envelope)) => {
                Ok(Prepared { route, cleared, credit, provided, envelope })
            }
            Err(Halt::Ended(mut ending)) => {
                if ending.gate == Some(Gate::Arguments) {
                    ending.input_schema = Some(route.tool().listed().input_schema.clone());
                }
                Err(ending.of_tool(route.tool()).into())
            }
            Err(error) => Err(error),
        }
    }

    async fn route(&self, intent: &Intent) -> Result<Route, Halt> {
        let (name, tool) = split_tool(&intent.tool).unzip();
        let found = self.snapshot.connectors().get(name.unwrap_or(&intent.tool));
        let found = found.filter(|connector| {
            (tool.is_some() || connector.record.spec.auth.is_some())
                && connector.rules().is_ok_and(|rules| rules.is_visible(&intent.session))
        });
        let Some(connector) = found else {
            return Err(Box::pin(self.unknown_tool(&intent.tool)).await);
        };
        if !connector.record.serving {
            let state = if connector.record.error.is_some() {
                "failed to build; an admin can see why and rebuild it"
            } else {
                "is still building"
            };
            let reason = format!("the connector {} {state}", connector.name());
            return Err(Refusal::new(Gate::ToolEnabled, reason).into());
        }
        self.require_principal(&connector.record).map_err(|error| failed(error.to_string()))?;
        let access = self.access(connector).await?;
        let Some(tool) = tool else {
            return Err(Box::pin(self.call_by_name(connector, &access)).await.into());
        };
        let listed = self.catalogue(connector, &access).await.and_then(|catalogue| {
            if catalogue.is_locked { Err(Shortfall::not_signed_in().into()) } else { Ok(catalogue) }
        });
        let catalogue = match listed {
            Ok(catalogue) => catalogue,
            Err(ListingError::Service(error)) => return Err(error.into()),
            Err(ListingError::Credential(shortfall)) => {
                return Err(Box::pin(self.fall_short(connector, shortfall)).await.into());
            }
            Err(ListingError::Upstream(error)) => {
                return Err(failed(format!("the tools could not be listed: {error}")));
            }
        };
        match catalogue.position(tool) {
            Some(position) => {
                Ok(Route { connector: connector.clone(), access, catalogue, position })
            }
            None => Err(Box::pin(self.unknown_tool(&intent.tool)).await),
        }
    }

    /// The same for a tool that is hidden as for one that does not exist.
    async fn unknown_tool(&self, name: &str) -> Halt {
        let shelves = self.shelves().await.unwrap_or_default();
        let tools = shelves.iter().flat_map(|(_, catalogue)| &catalogue.tools);
        let near = suggest(name, tools.filter(|tool| tool.enabled).map(|tool| &*tool.qualified));
        Refusal::new(Gate::ToolEnabled, format!("there is no tool {}{near}", quote(name))).into()
    }
}
