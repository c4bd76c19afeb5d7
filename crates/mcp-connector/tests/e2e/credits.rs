//! One credit for each executed call, and never one more than the pool has.

use futures_util::future::join_all;
use mcp_testkit::{Outcome, Server, TestTool, eventually};
use serde_json::json;

use crate::support::{Gateway, Rest, until};

const PLANS: &str = "
[plans.small]
features = ['custom_mcp']
credits = 40
overage = 10
[plans.tiny]
features = ['custom_mcp']
credits = 3
";

async fn completed(agent: &Rest, calls: usize) -> usize {
    let answers = join_all((0..calls).map(|_| agent.call("shop__list_products", json!({})))).await;
    let (done, refused): (Vec<_>, Vec<_>) =
        answers.iter().partition(|one| one["status"] == "completed");
    assert!(refused.iter().all(|one| one["gate"] == "credits"), "{refused:?}");
    done.len()
}

async fn notice(operator: &Rest, kind: &str) {
    until(kind, async || {
        (operator.get("notices").await.ok()["notices"][0]["type"] == kind).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_pool_is_spent_to_the_last_credit_and_no_further() {
    let gateway = Gateway::builder().config(PLANS).start().await;
    let (shop, operator, agent) =
        (gateway.with_shop().await, gateway.operator(), gateway.key("agent").await);
    operator.patch("", json!({ "plan": "small" })).await.ok();
    assert_eq!(completed(&agent, 41).await, 41);
    notice(&operator, "credits.low").await;
    assert_eq!(completed(&agent, 60).await, 9);
    notice(&operator, "credits.empty").await;

    let top_up = json!({ "amount": 5, "idempotencyKey": "invoice-1" });
    for _ in 0..2 {
        assert_eq!(operator.post("credits", top_up.clone()).await.ok()["remaining"], 5);
    }
    let by_header = operator.with_header("idempotency-key", "invoice-1");
    by_header.post("credits", json!({ "amount": 6 })).await.problem(409);
    gateway.key("owner").await.post("credits", json!({ "amount": 1 })).await.problem(403);
    assert_eq!(completed(&agent, 20).await, 5);
    assert_eq!((shop.calls().len(), &agent.get("credits").await.ok()["used"]), (55, &json!(55)));
}

#[tokio::test]
async fn credits_leased_on_a_larger_plan_do_not_survive_a_downgrade_or_get_lost_in_a_crash() {
    let mut gateway = Gateway::builder().config(PLANS).start().await;
    let (_shop, operator, agent) =
        (gateway.with_shop().await, gateway.operator(), gateway.key("agent").await);
    operator.patch("", json!({ "plan": "growth" })).await.ok();
    assert_eq!(completed(&agent, 1).await, 1);
    operator.patch("", json!({ "plan": "tiny" })).await.ok();
    assert_eq!(completed(&agent, 10).await, 2);
    operator.patch("", json!({ "plan": "small" })).await.ok();
    assert_eq!(completed(&agent, 1).await, 1);
    gateway.kill().await;
    gateway.restart().await;
    assert_eq!(completed(&agent, 60).await, 46);
}

#[tokio::test]
async fn an_error_result_and_a_cancelled_read_each_cost_one() {
    let read = |name: &str| json!({ "name": name, "description": "Get a report.", "inputSchema": { "type": "object" } });
    let failing = TestTool::new(read("get_failure"), |_| Outcome::failure("no such report"));
    let slow = TestTool::new(read("get_report"), |_| Outcome::stall());
    let server = Server::builder().tools([failing, slow]).start().await.unwrap();
    let gateway = Gateway::start().await;
    let (operator, agent) = (gateway.operator(), gateway.key("agent").await);
    gateway.connect(json!({ "name": "s", "url": server.url() })).await;

    let failed = agent.call("s__get_failure", json!({})).await;
    assert_eq!(
        (&failed["status"], &failed["reason"]),
        (&json!("failed"), &json!("no such report"))
    );
    tokio::select! {
        _ = agent.call("s__get_report", json!({})) => panic!("the server never answers"),
        () = eventually(|| server.calls().len() == 2) => {}
    }
    eventually(|| server.cancellations() == 1).await;
    until("the charge", async || (agent.get("credits").await.ok()["used"] == 2).then_some(()))
        .await;
    let usage = operator.get("usage").await.ok()["usage"].take();
    let rows: Vec<_> = usage
        .as_array()
        .unwrap()
        .iter()
        .map(|row| (row["outcome"].clone(), row["credits"].clone()))
        .collect();
    assert_eq!(rows, [(json!("failed"), json!(1)), (json!("outcomeUnknown"), json!(1))]);
}

#[tokio::test]
async fn a_larger_plan_arms_the_warnings_again_and_a_small_top_up_swallows_none() {
    let gateway = Gateway::builder().config(PLANS).start().await;
    let (_shop, operator, agent) =
        (gateway.with_shop().await, gateway.operator(), gateway.key("agent").await);
    operator.patch("", json!({ "plan": "tiny" })).await.ok();
    assert_eq!(completed(&agent, 3).await, 3);
    notice(&operator, "credits.empty").await;
    operator.patch("", json!({ "plan": "small" })).await.ok();
    assert_eq!(completed(&agent, 40).await, 40);
    operator.post("credits", json!({ "amount": 1 })).await.ok();
    notice(&operator, "credits.low").await;
}

#[tokio::test]
async fn a_write_whose_user_is_erased_while_it_runs_is_still_in_the_ledger() {
    let release = std::sync::Arc::new(tokio::sync::Notify::new());
    let released = release.clone();
    let tool = TestTool::named("send_mail", move |_| {
        let released = released.clone();
        Outcome::later(async move {
            released.notified().await;
            Outcome::text("sent")
        })
    });
    let server = Server::builder().tool(tool).start().await.unwrap();
    let gateway = Gateway::start().await;
    let operator = gateway.operator();
    gateway.connect(json!({ "name": "s", "url": server.url() })).await;
    operator.allow_writes(&["s.*"]).await;
    let agent = operator.issue(json!({ "name": "a", "role": "agent", "user": "auth0|7" })).await;
    let held = agent.call("s__send_mail", json!({})).await;
    gateway.key("approver").await.act("approve", &held).await.ok();
    let erasing = async {
        eventually(|| server.calls().len() == 1).await;
        operator.delete("users/auth0%7C7").await.ok();
        release.notify_one();
    };
    tokio::join!(agent.act("resume", &held), erasing).0.problem(404);
    let entries = operator.get("ledger?outcome=completed").await.ok()["entries"].take();
    assert_eq!((&entries[0]["credits"], &entries[0]["user"]), (&json!(1), &json!(null)));
}
