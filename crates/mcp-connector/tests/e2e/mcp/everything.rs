//! The real server-everything, through the gateway.

use mcp_testkit::peers::{self, Peer, Sdk};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::process::Command;

use super::{
    LABEL, assert_has,
    client::{Era, Mcp, Messages},
};
use crate::support::{Gateway, PATIENCE};

async fn start() -> (Gateway, Peer) {
    let (gateway, peer) = (Gateway::start().await, Peer::http(Sdk::Everything).await.unwrap());
    gateway.connect(json!({ "name": "it", "url": peer.url() })).await;
    (gateway, peer)
}

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn the_official_clients_read_its_resources_and_prompts() {
    let (gateway, _peer) = start().await;
    let agent = gateway.key("agent").await;
    for (program, script, flavour) in [
        ("node/bin/node", "reader.ts", "v1"),
        ("node/bin/node", "reader.ts", "legacy"),
        ("node/bin/node", "reader.ts", "auto"),
        ("python1/bin/python", "python1_reader.py", "legacy"),
        ("python2/bin/python", "python2_reader.py", "legacy"),
        ("python2/bin/python", "python2_reader.py", "auto"),
    ] {
        for (path, prefix) in [("/mcp/connectors/it", ""), ("/mcp/tools", "it__")] {
            let mut client = Command::new(peers::dir().join(program));
            client.arg(peers::dir().join(script)).arg(format!("{}{path}", gateway.url));
            client.args([flavour, prefix]).env_clear().env("AGENT_KEY", &agent.key);
            let output = tokio::time::timeout(PATIENCE, client.kill_on_drop(true).output()).await;
            let output = output.unwrap().unwrap();
            let complaint = String::from_utf8_lossy(&output.stderr);
            assert!(output.status.success(), "{script} {flavour} {path}: {complaint}");
            let got: Value = serde_json::from_slice(&output.stdout).unwrap();
            assert_eq!(got["counts"].as_array().unwrap()[1..], [7, 2, 4]);
            assert_has(&got["listed"][0]["text"], "Everything Server");
            assert_eq!(got["listed"][1]["text"], LABEL);
            assert_has(&got["linked"][0]["text"], "Resource 2");
            assert_has(&got["prompt"][0]["content"]["text"], "Oslo");
            assert_eq!(got["completion"], json!(["Engineering"]));
        }
    }
}

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn its_own_endpoint_lists_what_it_does_and_passes_its_updates_on() {
    let (gateway, peer) = start().await;
    let (operator, agent) = (gateway.operator(), gateway.key("agent").await);
    let ours = Mcp::connect(&agent, "/mcp/connectors/it?wait=0", Era::Legacy).await;
    let theirs = Mcp::eliciting(&gateway.client("none"), &peer.url(), Era::Legacy).await;
    theirs.post(json!({ "method": "notifications/initialized" })).await;
    for part in ["serverInfo", "instructions"] {
        assert_eq!(ours.greeting[part], theirs.greeting[part], "{part}");
    }
    for method in ["tools/list", "resources/list", "resources/templates/list", "prompts/list"] {
        assert_eq!(ours.request(method, json!({})).await, theirs.request(method, json!({})).await);
    }

    let uri = ours.request("resources/list", json!({})).await["resources"][0]["uri"].take();
    let mut stream = Messages::of(ours.http(Method::GET)).await;
    ours.request("resources/subscribe", json!({ "uri": uri })).await;
    operator.allow_writes(&["it.toggle-subscriber-updates"]).await;
    ours.call("toggle-subscriber-updates", json!({})).await;
    super::approve_next(&gateway.key("approver").await).await;
    ours.call("toggle-subscriber-updates", json!({})).await;
    let updated = async { while stream.next().await.unwrap()["params"]["uri"] != uri {} };
    tokio::time::timeout(PATIENCE, updated).await.unwrap();
}
