//! The model's second opinion, as the configuration sets it up.

use mcp_testkit::{Outcome, Reply, Request, Server, TestTool};
use serde_json::json;

use crate::support::Gateway;

#[tokio::test]
async fn no_request_to_the_model_holds_more_than_the_batch_size() {
    let message = json!({ "content": r#"{"verdicts":[]}"# });
    let reply = json!({ "choices": [{ "message": message, "finish_reason": "stop" }] }).to_string();
    let model = Server::builder().script(move |_: &Request| Some(Reply::json(200, reply.clone())));
    let tools = (0..6).map(|n| {
        let definition = json!({ "name": format!("zorp_{n}"), "description": "zorp ".repeat(600) });
        TestTool::new(definition, |_| Outcome::text(""))
    });
    let (model, server) =
        tokio::try_join!(model.start(), Server::builder().tools(tools).start()).unwrap();
    let config = format!(
        "classifyWithModel = true\nclassifierBatchBytes = 7000\n\
         model = {{ api = 'openai', url = 'http://{}/v1', model = 'small' }}",
        model.address()
    );
    let gateway = Gateway::builder().config(config).start().await;
    gateway.connect(json!({ "name": "s", "url": server.url() })).await;
    let tools_in = |request: &Request| {
        request.json()["messages"][1]["content"].as_str().unwrap().matches("zorp_").count()
    };
    assert_eq!(model.requests().iter().map(tools_in).collect::<Vec<_>>(), [2, 2, 2]);
}
