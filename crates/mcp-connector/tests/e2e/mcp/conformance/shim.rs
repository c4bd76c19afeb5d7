//! The suite sends no key and calls tools by their bare names. This proxy makes up for that.

use std::sync::atomic::{AtomicBool, Ordering};

use axum::{
    Router,
    body::{Body, Bytes},
    extract::State,
    http::{HeaderMap, Method, header::CONTENT_LENGTH},
    response::Response,
};
use mcp_proto::header;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::support::Rest;

const PREFIX: &str = "it__";

static IS_SPARE_ENABLED: AtomicBool = AtomicBool::new(true);

/// Gives the URL for the suite.
pub(super) async fn start(agent: Rest, operator: Rest) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    let router = Router::new().fallback(forward).with_state((agent, operator));
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

async fn forward(
    State((agent, operator)): State<(Rest, Rest)>,
    method: Method,
    mut headers: HeaderMap,
    mut body: Bytes,
) -> Response {
    let mut message: Value = serde_json::from_slice(&body).unwrap_or_default();
    if let ("tools/call", Some(name)) =
        (message["method"].as_str().unwrap_or_default(), message["params"]["name"].as_str())
    {
        // Tools are pinned, so it is an admin who changes the list.
        if name == "test_trigger_tool_change" {
            let spare = "connectors/it/tools/get_spare";
            let is_enabled = IS_SPARE_ENABLED.fetch_not(Ordering::Relaxed);
            operator.patch(spare, json!({ "enabled": !is_enabled })).await.ok();
        }
        message["params"]["name"] = format!("{PREFIX}{name}").into();
        body = message.to_string().into();
    }
    if let Some(name) = headers.get(header::NAME).and_then(|name| header::decode(name.as_bytes())) {
        let name = header::encode(&format!("{PREFIX}{name}")).parse().unwrap();
        headers.insert(header::NAME, name);
    }
    headers.remove(CONTENT_LENGTH);
    let answer =
        agent.request(method, "/mcp/tools").headers(headers).body(body).send().await.unwrap();
    let (status, mut headers) = (answer.status(), answer.headers().clone());
    let body = if message["method"] == "tools/list" {
        headers.remove(CONTENT_LENGTH);
        answer.text().await.unwrap().replace(&format!("\"{PREFIX}"), "\"").into()
    } else {
        Body::from_stream(answer.bytes_stream())
    };
    let mut response = Response::new(body);
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    response
}
