//! The server's side of each MCP method.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use mcp_proto::{Arguments, Object, RequestId, Revision, RpcError, header, meta, method};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::{
    Call, Era, Reply, Request,
    running::{QUESTION, REQUEST_STATE, Running, once},
    state::{Config, State},
    wire::event,
};

/// One JSON-RPC request.
pub(crate) struct Asked<'a> {
    pub(crate) state: &'a Arc<State>,
    pub(crate) config: &'a Config,
    pub(crate) request: &'a Request,
    pub(crate) id: RequestId,
    pub(crate) method: &'a str,
    pub(crate) params: &'a Object<'a>,
    pub(crate) is_modern: bool,
}

impl Asked<'_> {
    pub(crate) async fn answer(self) -> Reply {
        if self.is_modern
            && let Err(error) = self.check_headers()
        {
            return self.error(400, &error);
        }
        if let Some(handler) = self.config.methods.get(self.method) {
            return match handler(&self.params.to_value()) {
                Ok(result) => self.result(result),
                Err(error) => self.error(200, &error),
            };
        }
        let has_tools = self.config.capabilities.as_ref().is_none_or(|it| it["tools"].is_object());
        match (self.method, self.is_modern) {
            (method::CALL_TOOL, _) => match self.start_call() {
                Ok(running) => running.reply(self.as_events()).await,
                Err(error) => self.error(if error.is_modern() { 400 } else { 200 }, &error),
            },
            (method::LIST_TOOLS, _) if has_tools => self.list(),
            (method::DISCOVER, true) => {
                self.result(self.greeting(json!({ "supportedVersions": [Revision::LATEST] })))
            }
            (method::LISTEN, true) => self.listen(),
            (method::INITIALIZE, false) => {
                let revision = match self.config.era {
                    Era::HttpSse => Revision::V2024_11_05,
                    _ => self.params.get("protocolVersion").unwrap_or(Revision::LATEST_LEGACY),
                };
                let revision = revision.min(Revision::LATEST_LEGACY);
                self.result(
                    self.greeting(json!({ "protocolVersion": revision, "serverInfo": identity() })),
                )
            }
            (method::PING, false) => self.result(json!({})),
            _ => {
                let error = RpcError::new(RpcError::METHOD_NOT_FOUND, "Method not found");
                self.error(if self.is_modern { 404 } else { 200 }, &error)
            }
        }
    }

    fn check_headers(&self) -> Result<(), RpcError> {
        let meta = self.params.object("_meta").unwrap_or_default();
        let version = meta.text(meta::PROTOCOL_VERSION).unwrap_or_default();
        self.expect_header(header::PROTOCOL_VERSION, &version)?;
        if version != Revision::LATEST.as_str() {
            return Err(RpcError::unsupported_version(&version, &[Revision::LATEST]));
        }
        if meta.raw(meta::CLIENT_CAPABILITIES).is_none() {
            return Err(invalid("_meta lacks the client's capabilities"));
        }
        if let Some(key) = method::named_by(self.method) {
            self.expect_header(header::NAME, &self.params.text(key).unwrap_or_default())?;
        }
        self.expect_header(header::METHOD, self.method)
    }

    fn expect_header(&self, name: &str, value: &str) -> Result<(), RpcError> {
        let given =
            self.request.headers.get(name).and_then(|given| header::decode(given.as_bytes()));
        if given.as_deref() == Some(value) {
            return Ok(());
        }
        Err(RpcError::new(RpcError::HEADER_MISMATCH, format!("{name} does not match the body")))
    }

    fn greeting(&self, mut result: Value) -> Value {
        let tools_only = || json!({ "tools": { "listChanged": true } });
        result["capabilities"] = self.config.capabilities.clone().unwrap_or_else(tools_only);
        if let Some(instructions) = &self.config.instructions {
            result["instructions"] = instructions.as_str().into();
        }
        result
    }

    fn list(&self) -> Reply {
        let tools = &self.config.tools;
        let start = self.params.text("cursor").map_or(Ok(0), |cursor| cursor.parse());
        let Some(start) = start.ok().filter(|start| *start <= tools.len()) else {
            return self.error(200, &invalid("Invalid cursor"));
        };
        let end = tools.len().min(start + self.config.page_size.unwrap_or(tools.len()));
        let page: Vec<_> = tools[start..end].iter().map(|tool| &tool.definition).collect();
        let mut result = json!({ "tools": page });
        if end < tools.len() {
            result["nextCursor"] = end.to_string().into();
        }
        self.result(result)
    }

    fn start_call(&self) -> Result<Running, RpcError> {
        let name = self.params.text("name").unwrap_or_default();
        let tool = self.config.tools.iter().find(|tool| tool.is(&name));
        let tool = tool.ok_or_else(|| invalid(format!("Unknown tool: {name}")))?;
        let arguments = self.params.raw("arguments").map(Arguments::from_raw).transpose();
        let arguments = arguments.map_err(|error| invalid(error.to_string()))?.unwrap_or_default();
        if self.is_modern {
            for (name, value) in
                tool.parsed.iter().flat_map(|tool| header::params(tool, &arguments))
            {
                self.expect_header(&name, &value)?;
            }
        }
        let answer = self.params.object("inputResponses").and_then(|all| all.get(QUESTION));
        if answer.is_some() && self.params.text("requestState").as_deref() != Some(REQUEST_STATE) {
            return Err(invalid("requestState was not sent back"));
        }
        let meta = self.params.object("_meta").unwrap_or_default();
        Ok(Running {
            state: self.state.clone(),
            id: self.id.clone(),
            call: Call {
                name: name.into(),
                arguments,
                headers: self.request.headers.clone(),
                answer,
            },
            run: tool.run.clone(),
            progress_token: meta.get(meta::PROGRESS_TOKEN),
            is_modern: self.is_modern,
            is_over: false,
        })
    }

    fn listen(&self) -> Reply {
        let id: Value = serde_json::from_str(self.id.as_json()).unwrap_or_default();
        let filter: Value = self.params.get("notifications").unwrap_or_default();
        let (sender, mut notices) = mpsc::unbounded_channel();
        let _ = sender.send((method::ACKNOWLEDGED.to_owned(), json!({ "notifications": filter })));
        self.state.listeners.lock().push((filter, sender));
        let notices = stream::poll_fn(move |cx| notices.poll_recv(cx));
        Reply::events(notices.map(move |(method, mut params)| {
            params["_meta"][meta::SUBSCRIPTION_ID] = id.clone();
            Ok(event(&mcp_proto::notification(&method, &params)))
        }))
    }

    fn result(&self, mut result: Value) -> Reply {
        if self.is_modern && result["resultType"].is_null() {
            result["resultType"] = "complete".into();
            result["ttlMs"] = 0.into();
            result["cacheScope"] = "private".into();
            result["_meta"][meta::SERVER_INFO] = identity();
        }
        self.message(200, self.id.reply(result.to_string().as_bytes()))
    }

    fn error(&self, status: u16, error: &RpcError) -> Reply {
        self.message(status, error.reply(Some(&self.id)))
    }

    fn message(&self, status: u16, message: Vec<u8>) -> Reply {
        if status == 200 && self.as_events() {
            Reply::events(once(event(&message)))
        } else {
            Reply::json(status, message)
        }
    }

    fn as_events(&self) -> bool {
        self.config.sse || self.config.era == Era::HttpSse
    }
}

fn identity() -> Value {
    json!({ "name": "mcp-testkit", "version": env!("CARGO_PKG_VERSION") })
}

fn invalid(message: impl Into<String>) -> RpcError {
    RpcError::new(RpcError::INVALID_PARAMS, message)
}
