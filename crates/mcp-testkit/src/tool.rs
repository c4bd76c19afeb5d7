//! The tools of a test server.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{FutureExt, future::BoxFuture};
use http::HeaderMap;
use mcp_proto::{Arguments, RpcError};
use serde_json::{Value, json};

/// A call that reached a tool.
#[derive(Debug, Clone)]
pub struct Call {
    /// The tool's name.
    pub name: String,
    /// The arguments, with their numbers as they were written.
    pub arguments: Arguments,
    /// The request's HTTP headers.
    pub headers: HeaderMap,
    /// The answer to the tool's last [`Outcome::Ask`].
    pub answer: Option<Value>,
}

impl Call {
    /// One argument, or null.
    pub fn argument(&self, name: &str) -> Value {
        self.arguments.get(name).map(mcp_proto::Json::to_value).unwrap_or_default()
    }
}

/// What a tool does about a call.
pub enum Outcome {
    /// Answers with this `CallToolResult`, byte for byte.
    Result(Bytes),
    /// Answers with a JSON-RPC error.
    Error(RpcError),
    /// Asks the user, with these `elicitation/create` parameters, in the way of the caller's era.
    /// The tool then runs again with [`Call::answer`].
    Ask(Value),
    /// Reports this much progress, if that was asked for, and goes on.
    Progress(f64, Box<Outcome>),
    /// Sends a legacy client a request with this method, awaits its response, and goes on.
    Request(&'static str, Box<Outcome>),
    /// Ends the event stream after an event id, and goes on when the client resumes it.
    Interrupt(Box<Outcome>),
    /// Waits for the outcome.
    Later(BoxFuture<'static, Outcome>),
    /// Drops the connection, having acted.
    Hangup,
}

impl Outcome {
    /// Answers with this `CallToolResult`.
    pub fn result(mut result: Value) -> Self {
        result["resultType"] = "complete".into();
        Self::Result(result.to_string().into())
    }

    /// Answers with text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::result(json!({ "content": [{ "type": "text", "text": text.into() }] }))
    }

    /// Answers with an object, as structured content and as text.
    pub fn json(value: &Value) -> Self {
        let content = json!([{ "type": "text", "text": value.to_string() }]);
        Self::result(json!({ "content": content, "structuredContent": value }))
    }

    /// Answers with a result that has `isError`.
    pub fn failure(text: impl Into<String>) -> Self {
        Self::result(
            json!({ "content": [{ "type": "text", "text": text.into() }], "isError": true }),
        )
    }

    /// Never answers.
    pub fn stall() -> Self {
        Self::later(std::future::pending())
    }

    /// Waits for `outcome`.
    pub fn later(outcome: impl Future<Output = Self> + Send + 'static) -> Self {
        Self::Later(outcome.boxed())
    }

    /// The same, after `delay`.
    pub fn after(self, delay: Duration) -> Self {
        Self::later(tokio::time::sleep(delay).map(|()| self))
    }
}

/// A definition, and the code behind it.
#[derive(Clone)]
pub struct TestTool {
    pub(crate) definition: Value,
    /// What `definition` means, if a client could use it.
    pub(crate) parsed: Option<mcp_proto::Tool>,
    pub(crate) run: Arc<dyn Fn(&Call) -> Outcome + Send + Sync>,
}

impl TestTool {
    /// A tool that is listed as `definition`, however wrong that is.
    pub fn new(definition: Value, run: impl Fn(&Call) -> Outcome + Send + Sync + 'static) -> Self {
        let parsed = mcp_proto::Tool::parse(&definition.to_string()).ok();
        Self { definition, parsed, run: Arc::new(run) }
    }

    /// A tool that takes any arguments.
    pub fn named(name: &str, run: impl Fn(&Call) -> Outcome + Send + Sync + 'static) -> Self {
        Self::new(json!({ "name": name, "inputSchema": { "type": "object" } }), run)
    }

    /// A tool that gives its arguments back as structured content, number text and all.
    pub fn echo(definition: Value) -> Self {
        Self::new(definition, |call| {
            let arguments = call.arguments.to_string();
            let content = json!([{ "type": "text", "text": arguments }]);
            let members = format!(r#""content":{content},"structuredContent":{arguments}"#);
            Outcome::Result(format!(r#"{{"resultType":"complete",{members}}}"#).into())
        })
    }

    pub(crate) fn is(&self, name: &str) -> bool {
        self.definition["name"] == name
    }
}
