//! Starting, stopping and reloading the service.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::Gateway;

#[tokio::test]
async fn the_first_start_makes_private_keys_and_everything_outlives_a_restart() {
    let mut gateway = Gateway::start().await;
    for file in ["operator.key", "sealing.key"] {
        let mode = gateway.home.data_dir().join(file).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600, "{file}");
    }
    let shop = gateway.with_shop().await;
    let (agent, approver) = (gateway.key("agent").await, gateway.key("approver").await);
    let held = agent.call("shop__create_order", json!({ "productId": "mug" })).await;
    assert_eq!(held["requiresConfirmation"], true);

    gateway.restart().await;
    approver.act("approve", &held).await.ok();
    assert_eq!(agent.act("resume", &held).await.ok()["status"], "completed");
    assert_eq!(shop.calls().len(), 1);
}
