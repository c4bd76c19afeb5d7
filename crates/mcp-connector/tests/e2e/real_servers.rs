//! The main job against real servers: build, read, refuse at each gate, confirm, meter, restart.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use mcp_testkit::{
    Server,
    peers::{Peer, Sdk},
};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use crate::support::{Builder, Gateway, Rest};

const PLANS: &str = "[plans.none]\nfeatures = ['custom_mcp']\ncredits = 0\n";

struct Tool {
    name: &'static str,
    arguments: Value,
}

/// `calls` counts the tool calls that have reached the server.
async fn main_job(gateway: Builder, url: &str, read: Tool, write: Tool, calls: impl Fn() -> usize) {
    let mut gateway = gateway.start().await;
    let (operator, agent) = (gateway.operator(), gateway.key("agent").await);
    let approver = gateway.key("approver").await;
    gateway.connect(json!({ "url": url, "description": "A real server." })).await;
    let qualified = |tool: &Tool| format!("custom_mcp__{}", tool.name);

    let answer = agent.call(&qualified(&read), read.arguments.clone()).await;
    assert_eq!(
        (&answer["status"], &answer["class"]),
        (&json!("completed"), &json!("read")),
        "{answer}"
    );
    assert_eq!(calls(), 1);

    // Every gate is shut, and they are opened in order.
    let tool = format!("connectors/custom_mcp/tools/{}", write.name);
    operator.patch(&tool, json!({ "enabled": false })).await.ok();
    let deny = json!([{ "when": "true", "answer": "denied" }]);
    operator.patch("connectors/custom_mcp", json!({ "approval": deny })).await.ok();
    operator
        .patch("", json!({ "killSwitch": true, "plan": "starter", "mode": "answer_show" }))
        .await
        .ok();
    let refused = async |gate: &str, arguments: &Value| {
        let answer = agent.call(&qualified(&write), arguments.clone()).await;
        assert_eq!(
            (&answer["status"], &answer["gate"]),
            (&json!("refused"), &json!(gate)),
            "{answer}"
        );
        assert_eq!(answer["requiresConfirmation"], gate == "confirmation");
        assert_eq!(calls(), 1, "a call refused at {gate} reached the server");
        answer
    };
    let faulty = operator.get("connectors/custom_mcp/tools").await.ok();
    let faulty = misfit(&faulty, write.name);
    let listed = json!({ "writeAllowList": [format!("custom_mcp.{}", write.name)] });
    for (gate, path, opening) in [
        ("kill_switch", "", json!({ "killSwitch": false })),
        ("plan", "", json!({ "plan": "none" })),
        ("tool_enabled", &tool, json!({ "enabled": true })),
        ("arguments", "", json!({})),
        ("agent_writes", "", json!({ "agentWrites": true })),
        ("mode", "", json!({ "mode": "auto" })),
        ("allow_list", "", listed),
        ("policy", "connectors/custom_mcp", json!({ "approval": null })),
        ("credits", "", json!({ "plan": "growth" })),
    ] {
        refused(gate, if gate == "arguments" { &faulty } else { &write.arguments }).await;
        operator.patch(path, opening).await.ok();
    }
    let held = refused("confirmation", &write.arguments).await;
    agent.act("approve", &held).await.problem(403);
    approver.act("approve", &held).await.ok();
    assert_eq!(calls(), 1, "approving alone runs nothing");

    let done = agent.act("resume", &held).await.ok();
    assert_eq!(done["status"], "completed", "{done}");
    assert_eq!(calls(), 2);
    assert_credits(&operator, 2).await;

    gateway.kill().await;
    gateway.restart().await;
    assert_eq!(operator.get("connectors/custom_mcp").await.ok()["state"], "ready");
    assert_eq!(agent.act("resume", &held).await.ok()["output"], done["output"]);
    assert_eq!(calls(), 2, "a finished write is answered from the store");
    assert_credits(&operator, 2).await;
    assert_eq!(agent.call(&qualified(&read), read.arguments).await["status"], "completed");
    assert_credits(&operator, 3).await;
}

/// Arguments that give the tool's first property a value of the wrong type.
fn misfit(listed: &Value, name: &str) -> Value {
    let tool =
        listed["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == name).unwrap();
    let property = tool["inputSchema"]["properties"].as_object().unwrap().keys().next().unwrap();
    json!({ property: [[]] })
}

async fn assert_credits(operator: &Rest, used: u64) {
    let credits = operator.get("credits").await.ok();
    assert_eq!((&credits["used"], &credits["remaining"]), (&json!(used), &json!(10_000 - used)));
    let ledger = operator.get("ledger?limit=1000").await.ok();
    let entries = ledger["entries"].as_array().unwrap();
    assert_eq!(entries.iter().map(|entry| entry["credits"].as_u64().unwrap()).sum::<u64>(), used);
    let mut gates: Vec<_> = entries.iter().filter_map(|entry| entry["gate"].as_str()).collect();
    gates.dedup();
    assert_eq!(gates.len(), 10, "each refusal is in the ledger: {gates:?}");
}

async fn notes_server(sdk: Sdk) {
    let peer = Peer::http(sdk).await.unwrap();
    let read = Tool { name: "list_notes", arguments: json!({}) };
    let write = Tool { name: "create_note", arguments: json!({ "text": "hello" }) };
    main_job(Gateway::builder().config(PLANS), &peer.url(), read, write, || {
        peer.calls().unwrap().len()
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the peers; run cargo xtask interop"]
async fn python_1() {
    notes_server(Sdk::Python1).await;
}

#[tokio::test]
#[ignore = "needs the peers; run cargo xtask interop"]
async fn python_2() {
    notes_server(Sdk::Python2).await;
}

#[tokio::test]
#[ignore = "needs the peers; run cargo xtask interop"]
async fn typescript_2() {
    notes_server(Sdk::TypeScript2).await;
}

#[tokio::test]
#[ignore = "needs the peers; run cargo xtask interop"]
async fn server_everything() {
    let peer = Peer::http(Sdk::Everything).await.unwrap();
    let (url, calls) = tap(&peer.url()).await;
    let read = Tool { name: "get-sum", arguments: json!({ "a": 1, "b": 2 }) };
    let write = Tool {
        name: "trigger-long-running-operation",
        arguments: json!({ "duration": 0.1, "steps": 1 }),
    };
    main_job(Gateway::builder().config(PLANS), &url, read, write, || calls.load(SeqCst)).await;
}

#[tokio::test]
async fn over_tls_with_a_private_ca() {
    let shop = Server::builder().tls().tools(mcp_testkit::shop()).start().await.unwrap();
    let gateway = Gateway::builder().config(format!("privateCas = 'ca.pem'\n{PLANS}"));
    gateway.home.write(gateway.home.data_dir().join("ca.pem"), shop.ca_pem().unwrap());
    let read = Tool { name: "list_products", arguments: json!({}) };
    let write = Tool { name: "create_order", arguments: json!({ "productId": "mug" }) };
    main_job(gateway, &shop.url(), read, write, || shop.calls().len()).await;
}

/// A relay to a server that keeps no record, which counts the tool calls that pass through it.
async fn tap(url: &str) -> (String, Arc<AtomicUsize>) {
    let server = url.split('/').nth(2).unwrap().to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = url.replace(&server, &listener.local_addr().unwrap().to_string());
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = calls.clone();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (mut from_server, mut to_server) =
                TcpStream::connect(&server).await.unwrap().into_split();
            let (mut from_client, mut to_client) = client.into_split();
            tokio::spawn(async move { tokio::io::copy(&mut from_server, &mut to_client).await });
            let counted = counted.clone();
            tokio::spawn(async move {
                let (mut sent, mut seen) = (Vec::new(), 0);
                while let Ok(read @ 1..) = from_client.read_buf(&mut sent).await {
                    let now = String::from_utf8_lossy(&sent).matches("\"tools/call\"").count();
                    counted.fetch_add(now - std::mem::replace(&mut seen, now), SeqCst);
                    to_server.write_all(&sent[sent.len() - read..]).await?;
                }
                std::io::Result::Ok(())
            });
        }
    });
    (url, calls)
}
