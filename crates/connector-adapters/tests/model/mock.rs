//! A loopback endpoint that answers from a list.

use std::{collections::VecDeque, sync::Arc};

use axum::{
    Router,
    http::{HeaderMap, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use connector_adapters::{ModelApi, ModelClient, ModelSettings};
use mcp_transport::{Guard, HttpClient};
use parking_lot::Mutex;
use serde_json::{Value, json};

pub(crate) const KEY: &str = "test-key-1234";

pub(crate) struct Received {
    pub(crate) uri: Uri,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Value,
}

pub(crate) struct Mock {
    pub(crate) url: String,
    pub(crate) received: Arc<Mutex<Vec<Received>>>,
}

impl Mock {
    /// Once its `responses` are used up, it leaves requests unanswered.
    pub(crate) async fn start(responses: impl IntoIterator<Item = Response>) -> Self {
        let responses = Arc::new(Mutex::new(VecDeque::from_iter(responses)));
        let received = Arc::new(Mutex::new(Vec::new()));
        let log = received.clone();
        let answer = move |uri, headers, axum::Json(body)| async move {
            log.lock().push(Received { uri, headers, body });
            let response = responses.lock().pop_front();
            match response {
                Some(response) => response,
                None => std::future::pending().await,
            }
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let url = format!("http://{}", listener.local_addr().expect("a bound address"));
        let router = Router::new().fallback(axum::routing::post(answer));
        tokio::spawn(axum::serve(listener, router).into_future());
        Self { url, received }
    }

    pub(crate) fn settings(&self, api: ModelApi) -> ModelSettings {
        ModelSettings { api, url: self.url.clone(), model: "small".into(), key: Some(KEY.into()) }
    }

    pub(crate) fn client(&self, api: ModelApi) -> ModelClient {
        client(self.settings(api))
    }

    pub(crate) fn requests(&self) -> usize {
        self.received.lock().len()
    }
}

pub(crate) fn client(settings: ModelSettings) -> ModelClient {
    ModelClient::new(HttpClient::new(Guard::allowing_loopback()), settings).expect("good settings")
}

pub(crate) fn respond(status: u16, headers: &[(&'static str, &str)], body: Value) -> Response {
    let status = StatusCode::from_u16(status).expect("a status");
    let mut response = (status, axum::Json(body)).into_response();
    for (name, value) in headers {
        response.headers_mut().insert(*name, value.parse().expect("a header"));
    }
    response
}

pub(crate) fn chat_completion(content: impl Into<Value>, finish_reason: &str) -> Response {
    let message = json!({ "role": "assistant", "content": content.into(), "refusal": null });
    let body = json!({
        "id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "small",
        "choices": [{ "index": 0, "message": message, "logprobs": null, "finish_reason": finish_reason }],
        "usage": { "prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 10 }
    });
    respond(200, &[], body)
}

pub(crate) fn message(text: &str, stop_reason: &str) -> Response {
    let thinking = json!({ "type": "thinking", "thinking": "Hm.", "signature": "c2ln" });
    let body = json!({
        "id": "msg_1", "type": "message", "role": "assistant", "model": "small",
        "content": [thinking, { "type": "text", "text": text }],
        "stop_reason": stop_reason, "stop_sequence": null,
        "usage": { "input_tokens": 9, "output_tokens": 1 }
    });
    respond(200, &[], body)
}

pub(crate) fn openai_error(code: &str, message: &str) -> Value {
    json!({ "error": { "message": message, "type": code, "param": null, "code": code } })
}

pub(crate) fn anthropic_error(kind: &str, message: &str) -> Value {
    json!({ "type": "error", "error": { "type": kind, "message": message }, "request_id": "req_1" })
}
