//! Pages of tools, and changes to them.

use std::sync::atomic::{AtomicUsize, Ordering};

use mcp_proto::method;
use mcp_testkit::{Era, Outcome, Quirk, Reply, Request, Server, TestTool, eventually};
use mcp_transport::Client;
use serde_json::{Value, json};

use crate::support::*;

fn numbered(count: usize) -> impl Iterator<Item = TestTool> {
    (0..count).map(|number| TestTool::named(&format!("tool_{number}"), |_| Outcome::text("")))
}

fn page(result: &Value) -> Reply {
    Reply::json(200, json!({ "jsonrpc": "2.0", "result": result }).to_string())
}

#[tokio::test]
async fn lists_every_page_and_sets_bad_tools_aside() {
    let large = json!({
        "name": "large",
        "description": "d".repeat(11_000),
        "inputSchema": { "description": "s".repeat(49_000) },
    });
    let odd = [large, json!(7), json!({ "name": "list", "inputSchema": { "type": "array" } })];
    for era in ERAS {
        let tools = numbered(1006).chain(numbered(3)).chain(odd.clone().map(TestTool::echo));
        let (server, client) = start(Server::builder().era(era).page_size(100).tools(tools)).await;
        let list = client.list_tools(&none()).await.unwrap().list;
        assert_eq!((list.tools.len(), server.count(method::LIST_TOOLS)), (1007, 11));
        let set_aside: Vec<_> = list.set_aside.iter().map(|tool| &tool.name).collect();
        assert_eq!(set_aside, ["#1011", "list"]);
    }
}

#[tokio::test]
async fn odd_last_cursors_end_the_list() {
    for (cursor, requests) in [(json!(null), 2), (json!(""), 3), (json!("2"), 2), (json!("0"), 3)] {
        let server = Server::builder().era(Era::Legacy).page_size(2).tools(numbered(4));
        let (server, client) = start(server.quirk(Quirk::LastCursor(cursor))).await;
        assert_eq!((names(&client).await.len(), server.count(method::LIST_TOOLS)), (4, requests));
    }
}

#[tokio::test]
async fn an_empty_cursor_is_followed() {
    let script = |request: &Request| {
        let name = if request.json()["params"]["cursor"] == "" { "second" } else { "first" };
        request
            .is(method::LIST_TOOLS)
            .then(|| page(&json!({ "tools": [{ "name": name }], "nextCursor": "" })))
    };
    let (_server, client) = start(Server::builder().script(script)).await;
    assert_eq!(names(&client).await, ["first", "second"]);
}

#[tokio::test]
async fn a_broken_or_endless_list_is_an_error_and_never_a_short_list() {
    let server = Server::builder().era(Era::Legacy).tools(numbered(1));
    let (server, client) = start(server.quirk(Quirk::LastCursor(json!("unknown")))).await;
    assert_says(&client.list_tools(&none()).await.unwrap_err(), "Invalid cursor");

    server.set_script(|request| request.is(method::LIST_TOOLS).then(|| page(&json!({}))));
    assert_says(&client.list_tools(&none()).await.unwrap_err(), "missing field `tools`");

    let pages = AtomicUsize::new(0);
    server.set_script(move |_| {
        let cursor = pages.fetch_add(1, Ordering::Relaxed).to_string();
        Some(page(&json!({ "tools": vec![json!({ "name": "a" }); 5000], "nextCursor": cursor })))
    });
    assert_says(&client.list_tools(&none()).await.unwrap_err(), "more than 20000 tools");
}

/// Runs `step` while watching, and checks that the watch does not resolve meanwhile.
async fn while_pending(watch: &mut (impl Future + Unpin), step: impl Future) {
    tokio::select! { _ = watch => panic!("the watch resolved"), _ = step => {} }
}

async fn watching(era: Era) -> (Server, Client) {
    let (server, client) = start(server(era)).await;
    names(&client).await;
    (server, client)
}

#[tokio::test]
async fn a_watch_resolves_on_a_real_change_only() {
    for era in ERAS {
        let ((server, client), headers) = (watching(era).await, none());
        let mut watch = Box::pin(client.tools_changed(&headers));
        while_pending(&mut watch, eventually(|| server.count(method::LIST_TOOLS) >= 2)).await;
        server.remove_tool("there is none of this name");
        while_pending(&mut watch, eventually(|| server.count(method::LIST_TOOLS) >= 3)).await;
        server.remove_tool("echo");
        watch.await.unwrap();
    }
}

#[tokio::test]
async fn a_watch_sees_what_changed_before_it_began() {
    for era in ERAS {
        let (server, client) = watching(era).await;
        server.remove_tool("echo");
        client.tools_changed(&none()).await.unwrap();
    }
}

#[tokio::test]
async fn a_watch_outlives_its_session() {
    for era in [Era::Legacy, Era::HttpSse] {
        let ((server, client), headers) = (watching(era).await, none());
        let mut watch = Box::pin(client.tools_changed(&headers));
        while_pending(&mut watch, eventually(|| server.count(method::LIST_TOOLS) >= 2)).await;
        server.set_era(Era::Modern);
        while_pending(&mut watch, eventually(|| server.count(method::LISTEN) == 1)).await;
        server.remove_tool("echo");
        watch.await.unwrap();
    }
}

#[tokio::test]
async fn a_watch_fails_when_its_credential_is_turned_down() {
    let (server, client) = watching(Era::Modern).await;
    server.set_tokens(&["other"]);
    assert!(client.tools_changed(&none()).await.unwrap_err().challenge().is_some());
}
