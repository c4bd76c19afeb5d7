//! Records in the outbox that no longer open.

use serde_json::json;
use sqlx::{Connection, SqliteConnection};

use super::receivers::Endpoint;
use crate::support::Gateway;

#[tokio::test]
async fn a_damaged_notice_delivery_or_webhook_stops_no_other() {
    let (mut gateway, endpoint) = (Gateway::start().await, Endpoint::start().await);
    let (operator, at) = (gateway.operator(), |path| format!("{}/{path}", endpoint.url));
    let damaged = operator.post("/v1/webhooks", json!({ "url": at("stuck") })).await.ok();
    let _shop = gateway.with_shop().await;
    endpoint.awaited("/stuck", 1).await;
    operator.post("webhooks", json!({ "url": at("good"), "events": ["call.held"] })).await.ok();
    gateway.stop().await;

    let url = format!("sqlite:{}", gateway.home.data_dir().join("store.db").display());
    let mut database = SqliteConnection::connect(&url).await.unwrap();
    for (scope, kind) in [("default", "notice"), ("default", "delivery"), ("*", "webhook")] {
        let select = sqlx::query_as("SELECT rowid, body FROM records WHERE scope = ? AND kind = ?");
        let (row, mut body): (i64, Vec<u8>) =
            select.bind(scope).bind(kind).fetch_one(&mut database).await.unwrap();
        body[30] ^= 1;
        let update = sqlx::query("UPDATE records SET body = ?, due = 0 WHERE rowid = ?");
        update.bind(body).bind(row).execute(&mut database).await.unwrap();
    }
    database.close().await.unwrap();

    gateway.restart().await;
    let held = operator.call("shop__create_order", json!({ "productId": "mug" })).await;
    assert_eq!(endpoint.awaited("/good", 1).await[0].json()["data"]["callId"], held["callId"]);
    operator.delete(&format!("/v1/webhooks/{}", damaged["id"].as_str().unwrap())).await.ok();
}
