use futures_util::future::join_all;
use serde_json::json;

use super::{a_second, order, read, replicas};
use crate::support::until;

const SMALL_PLAN: &str = "[plans.small]\nfeatures = ['custom_mcp']\ncredits = 60";

#[tokio::test]
#[ignore = "needs PostgreSQL: cargo xtask interop"]
async fn a_call_is_held_on_one_approved_on_a_second_and_run_once_from_any() {
    let [a, b, c] = replicas("").await;
    let shop = a.with_shop().await;
    let (agent, approver) = (a.key("agent").await, b.key("approver").await);
    a_second().await;
    let held = order(&agent).await;
    assert_eq!(held["requiresConfirmation"], true);
    approver.act("approve", &held).await.ok();
    assert!(shop.calls().is_empty());
    assert_eq!(c.also(&agent).act("resume", &held).await.ok()["output"]["orderId"], 1);

    let held = order(&b.also(&agent)).await;
    approver.act("approve", &held).await.ok();
    let agents = [&a, &b, &c, &a, &b, &c].map(|replica| replica.also(&agent));
    for reply in join_all(agents.iter().map(|agent| agent.act("resume", &held))).await {
        assert_eq!(reply.ok()["output"]["orderId"], 2);
    }
    assert_eq!(shop.calls().len(), 2);
    assert_eq!(b.operator().get("credits").await.ok()["used"], 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: cargo xtask interop"]
async fn an_agent_that_waits_on_one_hears_of_an_approval_on_another() {
    let [a, b] = replicas("").await;
    let _shop = a.with_shop().await;
    let (agent, approver) = (a.key("agent").await, b.key("approver").await);
    let arguments = json!({ "productId": "mug" });
    let call = json!({ "tool": "shop__create_order", "arguments": arguments, "callId": "w", "waitSeconds": 80 });
    let approved = until("the call to be held", async || {
        (approver.act("approve", &call).await.status == 200).then_some(())
    });
    let (answer, ()) = tokio::join!(agent.post("calls", call.clone()), approved);
    assert_eq!(answer.ok()["status"], "completed");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: cargo xtask interop"]
async fn the_kill_switch_and_a_revocation_hold_everywhere_within_a_second() {
    let [a, b] = replicas("").await;
    let shop = a.with_shop().await;
    let issued = a.operator().post("keys", json!({ "name": "agent", "role": "agent" })).await.ok();
    let agent = b.client(issued["key"].as_str().unwrap());
    a_second().await;
    assert_eq!(read(&agent).await["status"], "completed");
    let held = order(&agent).await;
    a.key("approver").await.act("approve", &held).await.ok();

    a.operator().patch("", json!({ "killSwitch": true })).await.ok();
    // A write does not have even that second.
    assert_eq!(agent.act("resume", &held).await.ok()["gate"], "kill_switch");
    a_second().await;
    assert_eq!(read(&agent).await["gate"], "kill_switch");

    a.operator().patch("", json!({ "killSwitch": false })).await.ok();
    a.operator().delete(&format!("keys/{}", issued["id"].as_str().unwrap())).await.ok();
    a_second().await;
    agent.post("calls", json!({ "tool": "shop__list_products" })).await.problem(401);
    assert_eq!(shop.calls().len(), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: cargo xtask interop"]
async fn a_pool_is_shared_exactly_and_a_dead_replicas_credits_return() {
    let [mut a, b, c] = replicas(SMALL_PLAN).await;
    let shop = a.with_shop().await;
    a.operator().patch("", json!({ "plan": "small" })).await.ok();
    let agent = a.key("agent").await;
    a_second().await;
    assert_eq!(read(&agent).await["status"], "completed");
    a.kill().await;

    let agents = [&b, &c, &b, &c, &b, &c].map(|replica| replica.also(&agent));
    until("every credit to be used", async || {
        join_all(agents.iter().map(read)).await;
        (b.operator().get("credits").await.ok()["remaining"] == 0).then_some(())
    })
    .await;
    for answer in join_all(agents.iter().map(read)).await {
        assert_eq!(answer["gate"], "credits");
    }
    assert_eq!(shop.calls().len(), 60);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: cargo xtask interop"]
async fn a_change_made_on_one_is_read_back_from_another_at_once() {
    let [a, b] = replicas("").await;
    for on in [true, false, true, false, true] {
        a.operator().patch("", json!({ "agentWrites": on })).await.ok();
        assert_eq!(b.operator().get("").await.ok()["agentWrites"], on);
    }
}
