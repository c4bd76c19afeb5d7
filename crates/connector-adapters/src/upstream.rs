//! MCP servers, reached through `mcp-transport`.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use connector_service::ports::{
    self, Endpoint, Envelope, Listing, Outbound, Peer, Reply, ServerInfo, Target, Upstream,
    UpstreamError,
};
use mcp_proto::ToolReply;
use mcp_transport::{
    Call, Catalog, Client, Command, Delivery, Error, GuardError, HttpClient, Resend, Timeouts,
};
use url::Url;
use write_gate::{Effect, Permit};

/// How long a watch whose credential was turned down waits before it lets the service try anew.
const REJECTED_WATCH_PAUSE: Duration = Duration::from_secs(60);

/// Reaches servers over one guarded pool of connections, or as child processes.
#[derive(Debug, Clone)]
pub struct McpUpstream {
    http: HttpClient,
}

impl McpUpstream {
    /// Uses the connections and the guard of `http`.
    pub fn new(http: HttpClient) -> Self {
        Self { http }
    }
}

impl Upstream for McpUpstream {
    fn check(&self, url: &Url) -> Result<(), UpstreamError> {
        self.http.guard().check_url(url.as_str()).map(drop).map_err(refused)
    }

    fn peer(&self, endpoint: &Endpoint) -> Arc<dyn Peer> {
        let builder = Client::builder()
            .discovery(endpoint.discover)
            .follow_redirects(endpoint.follow_redirects)
            .elicitation(true)
            .timeouts(Timeouts { call: endpoint.call_timeout, ..Timeouts::default() });
        Arc::new(McpPeer(match &endpoint.target {
            Target::Url(url) => builder.http(&self.http, url.as_str()).map_err(refused),
            Target::Command(command) => Ok(builder.stdio(reveal(command))),
        }))
    }
}

/// A URL that was allowed when it was saved may be refused now, and then every request fails.
struct McpPeer(Result<Client, UpstreamError>);

impl McpPeer {
    fn client(&self) -> Result<&Client, UpstreamError> {
        self.0.as_ref().map_err(Clone::clone)
    }
}

#[async_trait]
impl Peer for McpPeer {
    async fn list(&self, envelope: &Envelope) -> Result<Listing, UpstreamError> {
        let catalog = self.client()?.list_tools(&envelope.headers).await;
        let Catalog { server, list } = catalog.map_err(failed)?;
        let server = ServerInfo {
            name: server.name,
            version: server.version,
            protocol_version: server.revision.to_string(),
            instructions: server.instructions,
        };
        Ok(Listing { server, list })
    }

    async fn send(&self, permit: Permit, outbound: Outbound<'_>) -> Result<Reply, UpstreamError> {
        let Outbound { tool, envelope, answers, progress } = outbound;
        let permitted = permit.call();
        let call = Call {
            resend: if permitted.effect == Effect::Read { Resend::Allowed } else { Resend::Never },
            headers: &envelope.headers,
            traceparent: envelope.traceparent.as_deref(),
            input_responses: answers.map(|answers| &answers.input_responses),
            request_state: answers.and_then(|answers| answers.request_state.as_deref()),
            progress: progress.as_deref(),
            ..Call::new(tool, &permitted.arguments)
        };
        Ok(match self.client()?.call_tool(call).await.map_err(failed)? {
            ToolReply::Complete(result) => Reply::Complete(result),
            ToolReply::InputRequired(questions) => {
                Reply::InputRequired { held_open: questions.is_local, questions }
            }
        })
    }

    async fn tools_changed(&self, envelope: &Envelope) {
        let Ok(client) = self.client() else { return std::future::pending().await };
        if client.tools_changed(&envelope.headers).await.is_err() {
            tokio::time::sleep(REJECTED_WATCH_PAUSE).await;
        }
    }
}

fn reveal(command: &ports::Command) -> Command {
    let env = command.env.iter().map(|(name, value)| (name.clone(), value.expose().to_owned()));
    Command {
        program: command.program.clone().into(),
        args: command.args.clone(),
        env: env.collect(),
        cwd: command.cwd.clone(),
    }
}

fn refused(error: GuardError) -> UpstreamError {
    UpstreamError::NotSent(error.to_string())
}

fn failed(error: Error) -> UpstreamError {
    let message = error.to_string();
    match (error.challenge(), error.delivery()) {
        (Some(challenge), _) => {
            UpstreamError::Unauthorized { message, challenge: challenge.header.clone() }
        }
        (None, Delivery::NotRun) => UpstreamError::NotSent(message),
        (None, Delivery::Answered) => UpstreamError::Answered(message),
        (None, Delivery::MayHaveRun) => UpstreamError::Unanswered(message),
    }
}
