//! Gathering the facts of a call and taking it through every gate but the confirmation.

use bytes::Bytes;
pub(super) use connector_registry::Route;
use connector_registry::{NoCredential, Unresolved};
use mcp_proto::{Arguments, ToolResult};
use write_gate::{Binding, Call, Cleared, Gate, Refusal, Scope, ToolFacts};

use super::{Intent, Status, answer::Ending, stored::StoredCall};
use crate::{Error, Workspace, credits::Credit, ports::Envelope};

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

impl From<NoCredential> for Ending {
    fn from(NoCredential { reason, sign_in_url }: NoCredential) -> Self {
        let status = if sign_in_url.is_some() { Status::SignInRequired } else { Status::Failed };
        Self { sign_in_url, ..Self::because(status, reason) }
    }
}

impl From<Unresolved> for Halt {
    fn from(why: Unresolved) -> Self {
        match why {
            Unresolved::Service(error) => error.into(),
            Unresolved::NoCredential(cause) => Ending::from(cause).into(),
            Unresolved::Unlisted(_) => failed(why.to_string()),
            Unresolved::AlreadySignedIn => {
                let result =
                    serde_json::json!({ "content": [{ "type": "text", "text": why.to_string() }] });
                let result = ToolResult::parse(Bytes::from(result.to_string())).ok();
                Ending { result, ..Ending::new(Status::Completed, None) }.into()
            }
            Unresolved::UnknownTool { .. }
            | Unresolved::Building(_)
            | Unresolved::BuildFailed(_) => Refusal::new(Gate::ToolEnabled, why.to_string()).into(),
        }
    }
}

/// What the gate is told of a call that goes by a route.
pub(super) trait GatedRoute {
    /// The agent's own arguments, as they are checked and sent.
    fn own_arguments(&self, intent: &Intent) -> Arguments;
    fn call(&self, arguments: Arguments, provided: &Arguments) -> Call;
    fn binding(&self, workspace: &Workspace) -> Binding;
}

impl GatedRoute for Route {
    fn own_arguments(&self, intent: &Intent) -> Arguments {
        let mut own = intent.arguments.clone();
        self.tool().check_arguments(&mut own);
        own
    }

    fn call(&self, mut arguments: Arguments, provided: &Arguments) -> Call {
        for (name, value) in provided.iter() {
            arguments.insert(name.into(), value.clone());
        }
        Call { tool: self.tool().listed_as.clone(), effect: self.tool().effect(), arguments }
    }

    fn binding(&self, workspace: &Workspace) -> Binding {
        let caller = workspace.caller.digest();
        Binding { caller, target: self.target(), credential: self.credential() }
    }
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
        let route = self.service.0.registry.resolve(self, &intent.tool, &intent.session).await?;
        let clearing = async {
            let (tool, rules) = (route.tool(), route.rules());
            let session = held.map_or(&*intent.session, |held| &held.session);
            let scope = Scope { session, tool_name: tool.name(), call_id: &intent.call_id };

            let mut own = intent.arguments.clone();
            let facts = ToolFacts {
                enabled: tool.enabled,
                argument_faults: tool.check_arguments(&mut own),
                allow_listed: route.is_allow_listed(),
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

            let envelope = route.envelope(scope, intent.context.traceparent.clone()).await;
            let envelope = envelope.map_err(Ending::from)?;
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
}
