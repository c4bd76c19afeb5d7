//! Notice of changes to resources and lists.

use mcp_testkit::{Era as Speaks, Server, eventually};
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    client::{ERAS, Era, Mcp, Messages},
    connect,
    library::{NOTE, library},
};
use crate::support::{Gateway, PATIENCE, postgres};

const UPDATED: &str = "notifications/resources/updated";
const PROMPTS_CHANGED: &str = "notifications/prompts/list_changed";

/// A stream on which the client hears of `uri` and of the prompts.
async fn subscribed(mcp: &Mcp, uri: &str) -> Messages {
    if mcp.session.is_some() {
        let stream = Messages::of(mcp.http(Method::GET)).await;
        assert_eq!(mcp.request("resources/subscribe", json!({ "uri": uri })).await, json!({}));
        return stream;
    }
    let wanted = json!({ "promptsListChanged": true, "resourceSubscriptions": [uri, "https://made.up.test"] });
    let mut stream = mcp.open("subscriptions/listen", json!({ "notifications": wanted })).await;
    let agreed = json!({ "promptsListChanged": true, "resourceSubscriptions": [uri] });
    assert_eq!(next(&mut stream).await["params"]["notifications"], agreed);
    stream
}

async fn next(stream: &mut Messages) -> Value {
    tokio::time::timeout(PATIENCE, stream.next()).await.unwrap().unwrap()
}

async fn next_update(stream: &mut Messages) -> Value {
    loop {
        let mut message = next(stream).await;
        if message["method"] == UPDATED {
            return message["params"]["uri"].take();
        }
    }
}

/// How many subscriptions to resources the server has.
fn subscriptions(server: &Server) -> usize {
    let modern =
        server.listeners().iter().filter(|it| it["resourceSubscriptions"].is_array()).count();
    modern + server.count("resources/subscribe") - server.count("resources/unsubscribe")
}

#[tokio::test]
async fn notices_cross_between_the_eras_until_the_last_subscriber_leaves() {
    for speaks in [Speaks::Legacy, Speaks::Modern, Speaks::HttpSse] {
        let gateway = Gateway::start().await;
        let server = connect(&gateway, library("Ann").era(speaks), json!({})).await;
        let (agent, prefixed) = (gateway.key("agent").await, format!("mcp-connector://it/{NOTE}"));
        let mut clients = Vec::new();
        for (path, uri) in [("/mcp", &*prefixed), ("/mcp/connectors/it", NOTE)] {
            for era in ERAS {
                let mcp = Mcp::connect(&agent, path, era).await;
                clients.push((subscribed(&mcp, uri).await, mcp, uri));
            }
        }
        assert_eq!(subscriptions(&server), 1, "{speaks:?}");
        server.notify(UPDATED, &json!({ "uri": "notes://first-of-all" }));
        server.notify(UPDATED, &json!({ "uri": NOTE }));
        for (stream, _, uri) in &mut clients {
            assert_eq!(next(stream).await["params"]["uri"], *uri, "{speaks:?}");
        }
        for (_, mcp, uri) in clients.iter().filter(|(_, mcp, _)| mcp.session.is_some()) {
            mcp.request("resources/unsubscribe", json!({ "uri": uri })).await;
        }
        server.notify(UPDATED, &json!({ "uri": NOTE }));
        for (stream, _, uri) in clients.iter_mut().filter(|(_, mcp, _)| mcp.session.is_none()) {
            assert_eq!(next(stream).await["params"]["uri"], *uri, "{speaks:?}");
        }
        server.notify(PROMPTS_CHANGED, &json!({}));
        for (stream, ..) in &mut clients {
            assert_eq!(next(stream).await["method"], PROMPTS_CHANGED, "{speaks:?}");
        }
        drop(clients);
        eventually(|| subscriptions(&server) == 0).await;
    }
}

#[tokio::test]
async fn a_subscription_pauses_for_the_kill_switch_and_outlasts_a_restart() {
    let mut gateway = Gateway::start().await;
    let server = connect(&gateway, library("Ann").era(Speaks::Modern), json!({})).await;
    let mcp = Mcp::connect(&gateway.key("agent").await, "/mcp/connectors/it", Era::Legacy).await;
    let mut stream = subscribed(&mcp, NOTE).await;
    gateway.operator().patch("", json!({ "killSwitch": true })).await.ok();
    eventually(|| subscriptions(&server) == 0).await;
    gateway.operator().patch("", json!({ "killSwitch": false })).await.ok();
    // It may have changed meanwhile, so the client is told to look.
    assert_eq!(next_update(&mut stream).await, NOTE);

    gateway.restart().await;
    eventually(|| subscriptions(&server) == 0).await;
    let mut stream = Messages::of(mcp.http(Method::GET)).await;
    eventually(|| subscriptions(&server) == 1).await;
    server.notify(UPDATED, &json!({ "uri": NOTE }));
    assert_eq!(next_update(&mut stream).await, NOTE);
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run cargo xtask interop"]
async fn a_subscription_made_on_one_replica_is_heard_on_another() {
    let database = postgres::new_database().await;
    let first = Gateway::builder().replica(&database).start().await;
    let second = Gateway::builder().replica(&database).start().await;
    let server = connect(&first, library("Ann").era(Speaks::Modern), json!({})).await;
    let mcp = Mcp::connect(&first.key("agent").await, "/mcp/connectors/it", Era::Legacy).await;
    let mut elsewhere = mcp.clone();
    elsewhere.rest = second.also(&mcp.rest);
    elsewhere.rest.get("tools").await.ok();
    let mut stream = Messages::of(elsewhere.http(Method::GET)).await;
    mcp.request("resources/subscribe", json!({ "uri": NOTE })).await;
    let announce = async {
        loop {
            server.notify(UPDATED, &json!({ "uri": NOTE }));
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
    };
    tokio::select! {
        uri = next_update(&mut stream) => assert_eq!(uri, NOTE),
        () = announce => {}
    }
}
