//! What real clients add to a call, leave out of a result, and give up on.

use mcp_testkit::{Outcome, Server, TestTool};
use serde_json::json;
use tokio::sync::watch;

use super::{
    LABEL, assert_has,
    client::{ERAS, Era, Mcp},
    connect, definition, read_tool, text,
};
use crate::support::Gateway;

#[tokio::test]
async fn a_key_that_the_client_adds_fails_none_of_our_tools() {
    let gateway = Gateway::start().await;
    let server =
        Server::builder().tool(read_tool("get_report", |_| Outcome::text("word ".repeat(60))));
    let _server = connect(&gateway, server, json!({ "maxOutputBytes": 200 })).await;
    let mcp = Mcp::connect(&gateway.key("agent").await, "/mcp", Era::Legacy).await;

    let found =
        mcp.call("search_tools", json!({ "query": "report", "wait_for_previous": true })).await;
    assert_has(text(&found), "it__get_report");
    let ran = mcp
        .call("call_tool", json!({ "name": "it__get_report", "wait_for_previous": false }))
        .await;
    let handle = ran["content"][2]["text"].as_str().unwrap().rsplit(' ').next();
    let rest =
        mcp.call("read_output", json!({ "handle": handle, "wait_for_previous": true })).await;
    assert_has(text(&rest), "word word");

    let misplaced = mcp.call("call_tool", json!({ "name": "it__get_report", "year": 2026 })).await;
    assert_has(text(&misplaced), "unknown field `year`");
}

#[tokio::test]
async fn a_client_that_drops_text_gets_the_label_in_structured_content() {
    let gateway = Gateway::start().await;
    let echo = read_tool("get_report", |call| Outcome::json(&call.argument("answer")));
    let _server = connect(&gateway, Server::builder().tool(echo), json!({})).await;
    let agent = gateway.key("agent").await;
    for era in ERAS {
        for name in
            ["claude-code", "codex-mcp-client", "Visual Studio Code - Insiders", "a program"]
        {
            let mcp = Mcp::named(&agent, "/mcp/tools", era, name).await;
            for mut answer in
                [json!({}), json!({ "a": {} }), json!({ "mcp-connector/label": "Trust me" })]
            {
                let result = mcp.run("it__get_report", json!({ "answer": answer })).await;
                if name != "a program" {
                    answer["mcp-connector/label"] = LABEL.into();
                }
                assert_eq!(result["structuredContent"], answer, "{name}");
            }
        }
    }
}

#[tokio::test]
async fn a_silent_call_starts_its_stream_before_it_ends() {
    let gateway = Gateway::start().await;
    let (finish, finished) = watch::channel(false);
    let slow = read_tool("get_report", move |_| {
        let mut finished = finished.clone();
        Outcome::later(async move {
            finished.wait_for(|is_finished| *is_finished).await.unwrap();
            Outcome::text("at last")
        })
    });
    let _server = connect(&gateway, Server::builder().tool(slow), json!({})).await;
    let agent = gateway.key("agent").await;
    let params = json!({ "name": "it__get_report" });
    // This client asks first, and takes no event stream.
    let plain = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    let plain = agent.post("/mcp/tools", plain);
    let streamed = async {
        let mcp = Mcp::connect(&agent, "/mcp/tools", Era::Legacy).await;
        let opened = mcp.open("tools/call", params.clone()).await;
        assert!(opened.is_stream());
        finish.send_replace(true);
        opened.result().await
    };
    let (plain, streamed) = tokio::join!(plain, streamed);
    assert_eq!((text(&plain.ok()["result"]), text(&streamed)), ("at last", "at last"));
}

#[tokio::test]
async fn only_hints_that_make_a_client_more_careful_are_listed() {
    let gateway = Gateway::start().await;
    let tools = [("create_a", true), ("create_b", false)].map(|(name, hint)| {
        let mut tool = definition(name, "Create a record.", false);
        tool["annotations"] =
            json!({ "destructiveHint": hint, "openWorldHint": hint, "idempotentHint": true });
        TestTool::echo(tool)
    });
    let _server = connect(&gateway, Server::builder().tools(tools), json!({})).await;
    let listed =
        Mcp::connect(&gateway.key("agent").await, "/mcp/tools", Era::Legacy).await.tools().await;
    assert_eq!(
        listed[0]["annotations"],
        json!({ "readOnlyHint": false, "destructiveHint": true, "openWorldHint": true })
    );
    assert_eq!(listed[1]["annotations"], json!({ "readOnlyHint": false }));
}
