//! Records that no longer open.

use serde_json::json;
use sqlx::{Connection, SqliteConnection};

use crate::support::{Gateway, until};

#[tokio::test]
async fn damage_in_one_workspace_is_reported_and_stops_no_other() {
    let mut gateway = Gateway::start().await;
    let (shop, operator) = (gateway.with_shop().await, gateway.operator());
    let held = operator.call("shop__create_order", json!({ "productId": "mug" })).await;
    for name in ["sound", "lost"] {
        operator.post("/v1/workspaces", json!({ "name": name })).await.ok();
    }
    gateway.stop().await;

    // All that `default` has waiting, which is made due first, and all the settings of `lost`.
    let url = format!("sqlite:{}", gateway.home.data_dir().join("store.db").display());
    let mut database = SqliteConnection::connect(&url).await.unwrap();
    let select = "SELECT rowid, body FROM records WHERE scope = 'lost' OR due IS NOT NULL";
    let rows: Vec<(i64, Vec<u8>)> = sqlx::query_as(select).fetch_all(&mut database).await.unwrap();
    for (row, mut body) in rows {
        body[30] ^= 1;
        let update = sqlx::query("UPDATE records SET body = ?, due = due * 0 WHERE rowid = ?");
        update.bind(body).bind(row).execute(&mut database).await.unwrap();
    }
    database.close().await.unwrap();

    gateway.cli(&["database", "rotate-key"]).await.exits(0).says("is damaged");
    gateway.cli(&["database", "backup", "backup.db"]).await.exits(0);
    let declared = format!("[connectors.shop]\nworkspace = 'lost'\nurl = '{}'", shop.url());
    gateway.home.write(gateway.home.data_dir().join("config.toml"), declared);
    gateway.restart().await;
    let sound = operator.in_workspace("sound");
    sound.connect(json!({ "name": "shop", "url": shop.url() })).await;
    assert_eq!(sound.call("shop__list_products", json!({})).await["status"], "completed");
    let listed = operator.get("/v1/workspaces").await.ok();
    assert_eq!(listed["workspaces"].as_array().unwrap().len(), 2);
    assert_eq!(operator.get("/readyz").await.status, 200);

    assert!(gateway.key("approver").await.act("approve", &held).await.status >= 500);
    assert!(operator.in_workspace("lost").get("").await.status >= 500);
    until("the report", async || gateway.log().contains("set aside").then_some(())).await;
    let metrics = operator.get("/metrics").await.text;
    let count =
        metrics.lines().find_map(|it| it.strip_prefix("mcp_connector_unreadable_records_total "));
    assert!(count.unwrap().parse::<u64>().unwrap() >= 2, "{count:?}");
}
