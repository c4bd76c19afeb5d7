//! Erasing a user.

use serde_json::json;

use crate::support::Gateway;

#[tokio::test]
async fn an_erased_members_address_is_nowhere_in_the_ledger() {
    let gateway = Gateway::start().await;
    let (_shop, operator) = (gateway.with_shop().await, gateway.operator());
    let ann = "ann@example.com";
    let added = operator.post("members", json!({ "email": ann, "role": "admin" })).await.ok();
    let (_, token) = added["link"].as_str().unwrap().split_once("token=").unwrap();
    let password = json!({ "token": token, "password": "correct horse battery" });
    let session = operator.post("/v1/password", password).await.ok();
    let member = gateway.client(session["token"].as_str().unwrap());
    let agent = operator.issue(json!({ "name": "laptop", "role": "agent", "user": ann })).await;
    let held = agent.call("shop__create_order", json!({ "productId": "mug" })).await;
    member.act("approve", &held).await.ok();
    assert_eq!(agent.act("resume", &held).await.ok()["status"], "completed");
    let ledger = async || gateway.cli(&["ledger", "--csv"]).await.exits(0).stdout;
    let before = ledger().await;
    assert!(before.contains(&format!("member:{ann}")), "{before}");

    gateway.cli(&["workspaces", "erase-user", ann, "--yes"]).await.exits(0);
    let after = ledger().await;
    assert!(!after.contains(ann), "{after}");
    assert_eq!(after.lines().count(), before.lines().count() + 1);
}
