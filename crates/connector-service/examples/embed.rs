//! Embeds the service with a policy and a token source of the application's own.

use std::{error::Error, sync::Arc};

use async_trait::async_trait;
use connector_adapters::McpUpstream;
use connector_service::{
    ports::{TokenRequest, TokenSource},
    *,
};
use connector_store::{Location, SealingKey, SqlStore};
use mcp_transport::{Guard, HttpClient};
use write_gate::{Policy, PolicyError, PolicyRequest};

struct Application;

#[async_trait]
impl Policy for Application {
    async fn decide(&self, call: &PolicyRequest<'_>) -> Result<write_gate::Answer, PolicyError> {
        Ok(call.tool_name.contains("order").into())
    }
}

#[async_trait]
impl TokenSource for Application {
    async fn token(
        &self,
        wanted: TokenRequest<'_>,
    ) -> Result<Option<Secret>, Box<dyn Error + Send + Sync>> {
        Ok((wanted.url.host_str() == Some("127.0.0.1")).then(|| "from-our-vault".into()))
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let shop = mcp_testkit::Server::builder().bearer("from-our-vault").tools(mcp_testkit::shop());
    let (shop, data) = (shop.start().await?, tempfile::tempdir()?);
    let store = SqlStore::open(&Location::directory(&data), SealingKey::generate().into()).await?;
    let upstream = McpUpstream::new(HttpClient::new(Guard::allowing_loopback()));
    let mut parts = Parts::new(Arc::new(store), Arc::new(upstream), Arc::new(classifier::Offline));
    parts.policy = Some(Arc::new(Application));
    parts.tokens = Some(Arc::new(Application));
    let (service, operator) = (Service::start(parts, Config::default()), Caller::operator());

    service
        .create_workspace(&operator, NewWorkspace { name: "acme".into(), ..Default::default() })
        .await?;
    let acme = service.workspace(operator, "acme").await?;
    acme.add_connector(ConnectorSpec { url: Some(shop.url()), ..Default::default() }).await?;
    while acme.refreshed().await?.connector("custom_mcp")?.state == ConnectorState::Building {
        acme.activity().await;
    }
    for tool in ["custom_mcp__list_products", "custom_mcp__list_orders"] {
        let request = CallRequest { tool: tool.into(), ..Default::default() };
        let call = acme.call(request, CallContext::default()).await?.shaped(false);
        println!("{}", serde_json::to_string(&(call.tool, call.status, call.output, call.reason))?);
    }
    service.shutdown().await;
    Ok(())
}
