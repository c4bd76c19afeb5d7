//! Servers that answer with too much, or never stop.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use async_compression::tokio::bufread::GzipEncoder;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use mcp_testkit::{Fault, Outcome, Reply, Request, Server, TestTool};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use super::{MIB, Rig, definition, list, read, says, text};

const MAX_REPLY_BYTES: usize = 32 * MIB;

fn reply(request: &Request, member: &str, value: &str) -> Reply {
    Reply::json(
        200,
        format!(r#"{{"jsonrpc":"2.0","id":{},"{member}":{value}}}"#, request.json()["id"]),
    )
}

impl Rig {
    /// The answer to one call, to which the server replies like this.
    async fn answered(&self, with: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Value {
        self.server.set_script(move |request| request.is("tools/call").then(|| with(request)));
        let answer = self.agent.call("s__get_ok", json!({})).await;
        self.server.set_script(|_| None);
        answer
    }

    /// Why a build fails, if the server's page of this number has these tools and never is the last.
    async fn fails_to_build(
        &self,
        name: &str,
        tools: impl Fn(usize) -> String + Send + Sync + 'static,
    ) -> Value {
        let pages = AtomicUsize::new(0);
        let script = move |request: &Request| {
            request.is("tools/list").then(|| {
                let page = pages.fetch_add(1, Relaxed);
                reply(
                    request,
                    "result",
                    &format!(r#"{{"tools":{},"nextCursor":"{page}"}}"#, tools(page)),
                )
            })
        };
        let server = Server::builder().script(script).without_record().start().await.unwrap();
        let operator = self.gateway.operator();
        operator.post("connectors", json!({ "name": name, "url": server.url() })).await.ok();
        operator.built(name).await["error"].take()
    }
}

#[tokio::test]
async fn a_reply_is_capped_after_decoding_however_it_comes() {
    let rig = Rig::new([]).await;
    let result = |bytes| format!(r#"{{"content":[{{"type":"text","text":{}}}]}}"#, text(bytes));
    let under =
        rig.answered(move |request| reply(request, "result", &result(MAX_REPLY_BYTES - 200))).await;
    assert_eq!(under["output"].as_str().unwrap().len(), MAX_REPLY_BYTES - 200);

    let mut member = Vec::new();
    GzipEncoder::new(&*vec![b' '; MIB]).read_to_end(&mut member).await.unwrap();
    let endless = |kind, piece: Bytes| Reply::stream(kind, stream::repeat(piece).map(Ok));
    let member = Bytes::from(member);
    let lines = Bytes::from(format!("data: {}\n", "x".repeat(1_000)).repeat(100));
    for over in [
        rig.answered(move |request| reply(request, "result", &result(MAX_REPLY_BYTES))).await,
        rig.answered(|_| Fault::Flood("application/json").reply()).await,
        rig.answered(|_| Fault::Flood("text/event-stream").reply()).await,
        rig.answered(move |_| endless("text/event-stream", lines.clone())).await,
        rig.answered(move |_| {
            endless("application/json", member.clone()).header("content-encoding", "gzip")
        })
        .await,
    ] {
        says(&over["reason"], "larger than the limit of 33554432 bytes");
    }
    rig.is_unharmed(400).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stream_that_says_nothing_for_ever_ends_at_the_deadline() {
    let rig = Rig::new([]).await;
    let operator = rig.gateway.operator();
    operator.patch("connectors/s", json!({ "timeoutSeconds": 2 })).await.ok();
    operator.built("s").await;
    let progress = json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": { "progress": 1 } });
    let ping = json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" });
    for event in
        [": ping\n\n".to_owned(), format!("data: {progress}\n\n"), format!("data: {ping}\n\n")]
    {
        let events = Bytes::from(event.repeat(1_000));
        let flood = move |_: &Request| {
            Reply::stream("text/event-stream", stream::repeat(events.clone()).map(Ok))
        };
        assert_eq!(rig.answered(flood).await["status"], "failed", "{event}");
    }
    operator.patch("connectors/s", json!({ "timeoutSeconds": null })).await.ok();
    rig.is_unharmed(150).await;
}

#[tokio::test]
async fn a_reply_of_tiny_values_or_deep_ones_becomes_no_tree() {
    let rig = Rig::new([]).await;
    let (wide, deep) = (list(r#"{"":0}"#, MIB), "[".repeat(MIB) + &"]".repeat(MIB));
    let asking = |requests: &str| {
        format!(r#"{{"resultType":"input_required","inputRequests":{{"q":{requests}}}}}"#)
    };
    for (member, value, status) in [
        ("result", format!(r#"{{"structuredContent":{{"a":{deep}}}}}"#), "completed"),
        ("result", format!(r#"{{"content":{}}}"#, list("{}", 2 * MIB)), "completed"),
        ("result", asking(&wide), "failed"),
        ("result", asking(&deep), "failed"),
        ("error", format!(r#"{{"code":1,"data":{wide}}}"#), "failed"),
    ] {
        rig.server.set_script(move |request| {
            request.is("tools/call").then(|| reply(request, member, &value))
        });
        says(super::call(&rig.agent, "get_ok", "0").await.text, &format!(r#""status":"{status}""#));
    }
    rig.server.set_script(|_| None);
    rig.is_unharmed(200).await;
}

#[tokio::test]
async fn endless_pages_end_the_build() {
    let rig = Rig::new([]).await;
    says(rig.fails_to_build("empty", |_| "[]".into()).await, "5000 pages");
    says(rig.fails_to_build("many", |_| list(r#"{"name":"a"}"#, 3_000)).await, "20000 tools");
    let long = |page| format!(r#"[{{"name":"t{page}","description":{}}}]"#, text(MIB - 100));
    says(rig.fails_to_build("long", long).await, "67108864 bytes");
    let wide =
        |page| format!(r#"[{{"name":"t{page}","inputSchema":{{"enum":{}}}}}]"#, list("0", 300_000));
    says(rig.fails_to_build("wide", wide).await, "1000000 JSON values");
    rig.is_unharmed(350).await;
}

#[tokio::test]
async fn an_outsized_tool_is_set_aside_alone() {
    let tool = |name: &str, schema: Value| TestTool::echo(definition(name, &schema));
    let sized = |bytes| json!({ "type": "object", "$comment": "x".repeat(bytes) });
    let deep =
        |depth| (0..depth).fold(json!({}), |inner, _| json!({ "additionalProperties": inner }));
    let name = |length: usize| format!("get_{}", "x".repeat(length - 4));
    let under = [
        tool("get_large", sized(511 << 10)),
        tool("get_deep", deep(62)),
        tool(&name(256), json!({})),
    ];
    let over = [
        tool("get_larger", sized(4 * MIB)),
        tool("get_deeper", deep(110)),
        tool(&name(257), json!({})),
    ];
    let rig = Rig::new(under.into_iter().chain(over)).await;
    let listed = rig.gateway.operator().get("connectors/s/tools").await.ok();
    assert_eq!(listed["tools"].as_array().unwrap().len(), 4, "{}", listed["setAside"]);
    for cause in ["larger than", "levels deep", "256 bytes"] {
        says(&listed["setAside"], cause);
    }
    rig.is_unharmed(200).await;
}

#[tokio::test]
async fn calls_in_flight_to_a_connector_are_limited() {
    let rig = Rig::new([read("get_never", |_| Outcome::stall())]).await;
    let operator = rig.gateway.operator();
    operator.patch("connectors/s", json!({ "maxInFlight": 5 })).await.ok();
    operator.built("s").await;
    let calls = (0..100).map(|_| rig.agent.call("s__get_never", json!({})));
    let refused: Vec<_> = stream::iter(calls).buffer_unordered(100).take(95).collect().await;
    refused.iter().for_each(|refusal| says(&refusal["reason"], "5 calls"));
    operator.patch("connectors/s", json!({ "maxInFlight": null })).await.ok();
    rig.is_unharmed(150).await;
}
