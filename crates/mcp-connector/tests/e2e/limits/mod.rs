//! Limits, tried just under and far over, with the service's peak memory read from `/proc`.

mod answers;
mod clients;
mod counts;
mod crowds;
mod embedded;
mod fields;
mod held;
mod people;
mod requests;
mod schemas;
mod servers;

use mcp_testkit::{Outcome, Server, TestTool};
use reqwest::Method;
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::{Value, json};

use crate::support::{Gateway, Reply, Rest};

const MIB: usize = 1 << 20;
/// It counts what is only reserved, and the allocator reserves a GiB at a time.
const MEMORY_CAP: u64 = 3 << 30;

/// A service with one server connected as `s`.
struct Rig {
    gateway: Gateway,
    agent: Rest,
    server: Server,
}

impl Rig {
    async fn new(tools: impl IntoIterator<Item = TestTool>) -> Self {
        Self::on(Gateway::start().await, tools).await
    }

    async fn on(gateway: Gateway, tools: impl IntoIterator<Item = TestTool>) -> Self {
        let server = Server::builder().tool(read("get_ok", |_| Outcome::text("ok")));
        let server = server.tools(tools).without_record().start().await.unwrap();
        let cap = Rlimit { current: Some(MEMORY_CAP), maximum: Some(MEMORY_CAP) };
        prlimit(Pid::from_raw(gateway.pid().cast_signed()), Resource::Data, cap).unwrap();
        gateway.connect(json!({ "name": "s", "url": server.url() })).await;
        Self { agent: gateway.key("agent").await, gateway, server }
    }

    /// Checks that the service still answers, and has never had more than `mib` resident.
    async fn is_unharmed(&self, mib: usize) {
        assert_eq!(self.agent.call("s__get_ok", json!({})).await["output"], "ok");
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", self.gateway.pid())).unwrap();
        let peak = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
        let peak = peak.parse::<usize>().unwrap() / 1024;
        println!("{}: peak {peak} MiB", std::thread::current().name().unwrap());
        assert!(peak <= mib, "it took {peak} MiB");
    }
}

fn definition(name: &str, schema: &Value) -> Value {
    json!({ "name": name, "description": "Get a record.", "inputSchema": schema })
}

fn read(
    name: &str,
    run: impl Fn(&mcp_testkit::Call) -> Outcome + Send + Sync + 'static,
) -> TestTool {
    TestTool::new(definition(name, &json!({ "type": "object" })), run)
}

/// Calls a tool of `s` with `{"a": value}`, written as text so that it can be anything.
async fn call(agent: &Rest, tool: &str, value: &str) -> Reply {
    let body = format!(r#"{{"tool":"s__{tool}","arguments":{{"a":{value}}}}}"#);
    agent.send(agent.request(Method::POST, "calls").body(body)).await
}

fn text(bytes: usize) -> String {
    format!("\"{}\"", "x".repeat(bytes))
}

fn list(item: &str, length: usize) -> String {
    format!("[{}{item}]", format!("{item},").repeat(length - 1))
}

#[track_caller]
fn says(said: impl ToString, words: &str) {
    let said = said.to_string();
    assert!(said.contains(words), "no {words:?} in {said:.600}");
}
