//! A server that asks for more input, in either era.

use mcp_testkit::{Era, Outcome, Server, TestTool};
use serde_json::{Value, json};

use crate::support::{Gateway, Reply, Rest};

async fn asking_server(era: Era) -> (Gateway, Server) {
    let tool = |name: &str, description: &str| {
        let definition = json!({ "name": name, "description": description, "inputSchema": { "type": "object" } });
        TestTool::new(definition, |call| match &call.answer {
            Some(answer) => Outcome::json(&answer["content"]),
            None => Outcome::Ask(
                json!({ "message": "Which?", "requestedSchema": { "type": "object", "properties": {} } }),
            ),
        })
    };
    let tools = [tool("get_note", "Get a note."), tool("delete_note", "Delete a note.")];
    let server = Server::builder().era(era).tools(tools).start().await.unwrap();
    let gateway = Gateway::start().await;
    gateway.connect(json!({ "name": "s", "url": server.url() })).await;
    gateway.operator().allow_writes(&["s.*"]).await;
    (gateway, server)
}

async fn answer(by: &Rest, asked: &Value) -> Reply {
    let key = asked["inputRequests"].as_object().unwrap().keys().next().unwrap();
    let responses = json!({ key: { "action": "accept", "content": { "id": 7 } } });
    by.post(
        &format!("calls/{}/input", asked["callId"].as_str().unwrap()),
        json!({ "inputResponses": responses, "round": asked["round"] }),
    )
    .await
}

#[tokio::test]
async fn the_caller_answers_for_a_read() {
    for era in [Era::Modern, Era::Legacy] {
        let (gateway, _server) = asking_server(era).await;
        let agent = gateway.key("agent").await;
        let asked = agent.call("s__get_note", json!({})).await;
        assert_eq!(asked["status"], "inputRequired", "{asked}");
        let path = format!("calls/{}/input", asked["callId"].as_str().unwrap());
        assert!(
            agent
                .post(&path, json!({ "inputResponses": {} }))
                .await
                .problem(400)
                .contains("needs an answer")
        );
        assert_eq!(answer(&agent, &asked).await.ok()["output"], json!({ "id": 7 }));
        answer(&agent, &asked).await.problem(409);
        assert_eq!(agent.get("credits").await.ok()["used"], 1);
    }
}

#[tokio::test]
async fn a_person_answers_for_a_write_and_the_round_is_gated() {
    for (era, requests) in [(Era::Modern, 2), (Era::Legacy, 1)] {
        let (gateway, server) = asking_server(era).await;
        let (operator, agent, approver) =
            (gateway.operator(), gateway.key("agent").await, gateway.key("approver").await);
        let held = agent.call("s__delete_note", json!({})).await;
        approver.act("approve", &held).await.ok();
        let asked = agent.act("resume", &held).await.ok();
        assert_eq!(asked["status"], "inputRequired", "{asked}");
        answer(&agent, &asked).await.problem(403);

        operator.patch("", json!({ "killSwitch": true })).await.ok();
        assert_eq!(answer(&approver, &asked).await.ok()["gate"], "kill_switch");
        assert_eq!(server.calls().len(), 1);
        operator.patch("", json!({ "killSwitch": false })).await.ok();
        for _ in 0..2 {
            assert_eq!(agent.act("resume", &held).await.ok()["output"], json!({ "id": 7 }));
        }
        assert_eq!(server.calls().len(), requests);
        assert_eq!(agent.get("credits").await.ok()["used"], 1);
    }
}

#[tokio::test]
async fn answers_sent_twice_do_not_answer_the_next_round() {
    let (gateway, server) = asking_server(Era::Modern).await;
    let definition = json!({ "name": "get_note", "description": "Get a note.", "inputSchema": { "type": "object" } });
    let question =
        json!({ "message": "Sure?", "requestedSchema": { "type": "object", "properties": {} } });
    server.put_tool(TestTool::new(definition, move |_| Outcome::Ask(question.clone())));
    let agent = gateway.key("agent").await;
    let first = agent.call("s__get_note", json!({})).await;
    assert_eq!(answer(&agent, &first).await.ok()["round"], 2);
    answer(&agent, &first).await.problem(409);
    assert_eq!(server.calls().len(), 2);
}

#[tokio::test]
async fn answers_to_a_request_that_died_with_its_process_end_the_call() {
    let (mut gateway, server) = asking_server(Era::Legacy).await;
    let (agent, approver) = (gateway.key("agent").await, gateway.key("approver").await);
    let held = agent.call("s__delete_note", json!({})).await;
    approver.act("approve", &held).await.ok();
    let asked = agent.act("resume", &held).await.ok();
    gateway.kill().await;
    gateway.restart().await;
    assert_eq!(answer(&approver, &asked).await.ok()["status"], "outcomeUnknown");
    assert_eq!(server.calls().len(), 1);
}

#[tokio::test]
async fn answers_with_no_round_count_only_for_the_first() {
    let (gateway, server) = asking_server(Era::Modern).await;
    let definition = json!({ "name": "get_note", "description": "Get a note.", "inputSchema": { "type": "object" } });
    server.put_tool(TestTool::new(definition, |_| Outcome::Ask(json!({ "message": "Sure?" }))));
    let agent = gateway.key("agent").await;
    let mut unnumbered = agent.call("s__get_note", json!({})).await;
    unnumbered["round"] = Value::Null;
    let second = answer(&agent, &unnumbered).await.ok();
    assert!(answer(&agent, &unnumbered).await.problem(409).contains("give `round`"));
    assert_eq!(server.calls().len(), 2);
    let third = answer(&agent, &second).await.ok();
    assert_eq!(third["round"], 3);

    let key = third["inputRequests"].as_object().unwrap().keys().next().unwrap();
    let responses = json!({ key: { "action": "decline" } }).to_string();
    let id = third["callId"].as_str().unwrap();
    for (round, calls) in [("2", 3), ("3", 4)] {
        gateway
            .cli(&["calls", "input", id, &responses, "--round", round, "--key", &agent.key])
            .await;
        assert_eq!(server.calls().len(), calls);
    }
}
