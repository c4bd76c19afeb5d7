//! A connector's state and health tell what its calls would meet.

use mcp_testkit::{Reply, Server, shop};
use serde_json::{Value, json};

use super::user_key;
use crate::support::{Gateway, Rest, until};

async fn health_becomes(operator: &Rest, healthy: bool) -> Value {
    until("the connector's health", async || {
        let health = operator.get("connectors/shop").await.ok()["health"].take();
        (health["healthy"] == healthy).then_some(health)
    })
    .await
}

async fn read(agent: &Rest) -> Value {
    agent.call("shop__list_products", json!({})).await["status"].take()
}

#[tokio::test]
async fn a_refused_token_shows_until_it_is_taken_again() {
    let server = Server::builder().bearer("ours").tools(shop()).start().await.unwrap();
    let gateway = Gateway::start().await;
    let operator = gateway.operator();
    gateway.connect(json!({ "name": "shop", "url": server.url(), "token": "ours" })).await;
    let ann = user_key(&operator, "ann").await;
    ann.put("connectors/shop/tokens/ann", json!({ "token": "wrong" })).await.ok();
    assert_eq!(read(&ann).await, "failed");
    assert_eq!(operator.get("connectors/shop").await.ok()["health"]["healthy"], true);

    server.set_tokens(&["another"]);
    assert_eq!(read(&operator).await, "failed");
    let health = operator.get("connectors/shop").await.ok()["health"].take();
    assert_eq!(health["healthy"], false);
    assert!(health["lastError"].as_str().unwrap().contains("401"), "{health}");

    server.set_tokens(&["ours"]);
    assert_eq!(read(&operator).await, "completed");
    health_becomes(&operator, true).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run cargo xtask interop"]
async fn a_token_that_is_refused_on_one_replica_shows_on_another() {
    let server = Server::builder().tools(shop()).start().await.unwrap();
    let database = crate::support::postgres::new_database().await;
    let start = || Gateway::builder().replica(&database).start();
    let (one, other) = tokio::join!(start(), start());
    one.connect(json!({ "name": "shop", "url": server.url(), "token": "ours" })).await;
    // Its lists still work, so the other replica cannot find this out by itself.
    server.set_script(|request| request.is("tools/call").then(|| Reply::status(401)));
    assert_eq!(read(&one.operator()).await, "failed");
    health_becomes(&other.operator(), false).await;
    server.set_script(|_| None);
    assert_eq!(read(&other.operator()).await, "completed");
    health_becomes(&one.operator(), true).await;
}

#[tokio::test]
async fn a_rebuild_during_an_outage_keeps_the_connector_serving_and_is_tried_again() {
    let gateway = Gateway::start().await;
    let (server, operator) = (gateway.with_shop().await, gateway.operator());
    server.set_script(|request| request.is("tools/list").then(|| Reply::status(503)));
    operator.post("connectors/shop/rebuild", json!({})).await.ok();
    let built = operator.built("shop").await;
    assert_eq!((&built["state"], &built["toolCount"]), (&json!("ready"), &json!(5)));
    assert!(built["error"].as_str().unwrap().contains("503"), "{built}");
    assert_eq!(read(&operator).await, "completed");

    server.set_script(|_| None);
    until("the next try", async || {
        operator.get("connectors/shop").await.ok()["error"].is_null().then_some(())
    })
    .await;
    assert_eq!(operator.get("notices").await.text.matches("connector.failed").count(), 1);
}
