//! How much of what a server says reaches an agent.

use std::{
    iter,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use connector_http::limits::MAX_QUEUED_EVENTS;
use connector_service::limits::{MAX_CONTENT_BLOCKS, MAX_DESCRIPTION_CHARS, MAX_ROUNDS};
use futures_util::stream;
use mcp_proto::MAX_DETAIL_VALUES;
use mcp_testkit::{Outcome, Reply, TestTool};
use reqwest::Method;
use serde_json::json;

use super::{Rig, call, held::with_a_write, list, read, says};
use crate::support::until;

#[tokio::test]
async fn a_description_is_cut() {
    let described = |name: &str, chars: usize| {
        TestTool::echo(json!({ "name": name, "description": "é".repeat(chars) }))
    };
    let tools = [described("whole", MAX_DESCRIPTION_CHARS), described("cut", 200_000)];
    let rig = Rig::new(tools).await;
    for (name, is_whole) in [("whole", true), ("cut", false)] {
        let found = rig.agent.get(&format!("tools?query=s__{name}")).await.ok();
        let shown = found["results"][0]["description"].as_str().unwrap();
        assert!(shown.chars().count().abs_diff(MAX_DESCRIPTION_CHARS) <= 1);
        assert_eq!(shown.ends_with('é'), is_whole);
    }
    rig.is_unharmed(150).await;
}

#[tokio::test]
async fn a_result_with_too_many_blocks_goes_unshaped() {
    let rig = Rig::new([read("get_blocks", |call| {
        let blocks = call.argument("a").as_u64().unwrap() as usize;
        let content = list(r#"{"type":"text","text":"x"}"#, blocks);
        Outcome::Result(format!(r#"{{"content":{content}}}"#).into())
    })])
    .await;
    for (blocks, is_shaped) in [(MAX_CONTENT_BLOCKS, true), (MAX_CONTENT_BLOCKS + 1, false)] {
        let answer = call(&rig.agent, "get_blocks", &blocks.to_string()).await.ok();
        assert_eq!(answer["status"], "completed");
        assert_eq!(answer["output"]["content"].is_null(), is_shaped);
    }
    rig.is_unharmed(200).await;
}

#[tokio::test]
async fn questions_have_a_size_and_a_number_of_rounds() {
    let rig = Rig::new([read("get_asked", |call| {
        let padding = vec![0; call.argument("a").as_u64().unwrap() as usize];
        Outcome::Ask(json!({ "message": "Again?", "padding": padding }))
    })])
    .await;
    for (values, status) in
        [(MAX_DETAIL_VALUES - 100, "inputRequired"), (MAX_DETAIL_VALUES, "failed")]
    {
        assert_eq!(call(&rig.agent, "get_asked", &values.to_string()).await.ok()["status"], status);
    }
    let mut asked = call(&rig.agent, "get_asked", "0").await.ok();
    let path = format!("calls/{}/input", asked["callId"].as_str().unwrap());
    for round in 1..=MAX_ROUNDS {
        let key = asked["inputRequests"].as_object().unwrap().keys().next().unwrap();
        let answers = json!({ "inputResponses": { key: { "action": "accept" } }, "round": round });
        asked = rig.agent.post(&path, answers).await.ok();
    }
    says(&asked["reason"], "more than 20 times");
    rig.is_unharmed(200).await;
}

#[tokio::test]
async fn a_write_goes_on_and_drops_the_progress_that_its_client_does_not_read() {
    let rig = with_a_write().await;
    let approver = rig.gateway.key("approver").await;
    let relayed = async |reports: usize| {
        let is_sent = Arc::new(AtomicBool::new(false));
        let sent = is_sent.clone();
        rig.server.set_script(move |request| {
            let asked = request.is("tools/call").then(|| request.json())?;
            let (token, sent) = (asked["params"]["_meta"]["progressToken"].clone(), sent.clone());
            let progress = (1..=reports).map(move |n| {
                let params =
                    json!({ "progressToken": token, "progress": n, "message": "x".repeat(1_900) });
                json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": params })
            });
            let end = iter::once_with(move || {
                sent.store(true, SeqCst);
                json!({ "jsonrpc": "2.0", "id": asked["id"], "result": { "content": [] } })
            });
            let events = progress.chain(end).map(|it| Ok(format!("data: {it}\n\n").into()));
            Some(Reply::stream("text/event-stream", stream::iter(events)))
        });
        approver.act("approve", &rig.agent.call("s__delete_all", json!({})).await).await.ok();
        let params = json!({ "name": "s__delete_all", "_meta": { "progressToken": 1 } });
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        let request = rig.agent.request(Method::POST, "/mcp/tools").json(&body);
        let answer = request.header("accept", "application/json, text/event-stream").send().await;
        until("the server to finish", async || is_sent.load(SeqCst).then_some(())).await;
        let answer = answer.unwrap().text().await.unwrap();
        says(answer.trim_end().lines().next_back().unwrap(), "completed");
        answer.matches("notifications/progress").count()
    };
    assert_eq!(relayed(MAX_QUEUED_EVENTS).await, MAX_QUEUED_EVENTS);
    assert!(relayed(15_000).await < 15_000);
    rig.server.set_script(|_| None);
    rig.is_unharmed(150).await;
}
