//! The example agent loops, with the test as the person at the terminal.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::Command,
    time::timeout,
};

use super::{Host, example};
use crate::{
    oauth::hosted::{Hosted, RETURN_URL, location, visit},
    support::PATIENCE,
};

const EXAMPLES: [(&str, &str); 2] =
    [("python2/bin/python", "agent_loop.py"), ("node/bin/node", "agent_loop.mts")];

/// Runs one to its end. Returns all that it showed, and what it would give the model.
async fn converse(
    (host, hosted): (&Host, &Hosted),
    (interpreter, script): (&str, &str),
    [user, query, arguments, decision]: [&str; 4],
) -> (String, Value) {
    let mut command = Command::new(mcp_testkit::peers::dir().join(interpreter));
    command.arg(example(script)).args(["acme", user, query, arguments]).env_clear();
    command.env("MCP_CONNECTOR_URL", &host.gateway.url).env("RETURN_URL", RETURN_URL);
    command.env("AGENT_KEY", &host.agent.key).env("APPROVER_KEY", &host.approver.key);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().unwrap();
    let mut keyboard = child.stdin.take().unwrap();
    let (mut screen, mut shown) =
        (BufReader::new(child.stdout.take().unwrap()).lines(), Vec::new());
    while let Some(line) = timeout(PATIENCE, screen.next_line()).await.unwrap().unwrap() {
        if let Some(page) = line.strip_prefix("Sign in at ") {
            let landed = location(&visit(&hosted.consent(page, user).await, "").await);
            keyboard.write_all(format!("{landed}\n").as_bytes()).await.unwrap();
        } else if line.starts_with("Approve?") {
            keyboard.write_all(format!("{decision}\n").as_bytes()).await.unwrap();
        }
        shown.push(line);
    }
    assert!(child.wait().await.unwrap().success(), "{script}: {shown:?}");
    let result = serde_json::from_str(&shown.pop().unwrap()).unwrap();
    (shown.join("\n"), result)
}

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn each_example_searches_confirms_and_signs_in() {
    let (host, hosted) = tokio::join!(Host::start(), Hosted::start());
    host.operator.connect(hosted.connector("open", json!({}))).await;
    host.operator.allow_writes(&["shop.*", "notes.*"]).await;
    for (example, user) in EXAMPLES.into_iter().zip(["alice", "bob"]) {
        let run = |query, arguments, decision| {
            converse((&host, &hosted), example, [user, query, arguments, decision])
        };
        let (shown, read) = run("list products", "{}", "").await;
        assert_eq!((&*shown, &read["output"]["products"][0]["id"]), ("", &json!("beans")));

        let order = r#"{"productId":"mug"}"#;
        let (shown, denied) = run("create an order", order, "n").await;
        assert!(shown.contains(order) && denied["reason"].as_str().unwrap().contains("said no"));
        assert_eq!(run("create an order", order, "y").await.1["output"]["status"], "placed");

        let (shown, noted) = run("create a note", r#"{"text":"hi"}"#, "y").await;
        assert_eq!(noted["status"], "completed", "{noted}");
        assert_eq!((shown.matches("Approve?").count(), shown.matches("Sign in").count()), (1, 1));
    }
    assert_eq!(host.shop.calls().iter().filter(|call| call.name == "create_order").count(), 2);
    assert_eq!(hosted.stat("notes").await, json!(["alice create hi", "bob create hi"]));
}
