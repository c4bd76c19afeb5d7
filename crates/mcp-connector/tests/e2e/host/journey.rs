//! 500 customers behind two keys.

use futures_util::{StreamExt, stream};
use serde_json::json;

use super::{Host, SHOP_TOKEN};
use crate::oauth::hosted::acting_for;

const CUSTOMERS: usize = 500;
/// How many of them connect a server.
const ACTIVE: usize = 20;

#[tokio::test]
async fn a_host_serves_and_bills_500_workspaces_with_two_keys() {
    let Host { gateway: _gateway, shop, operator, agent, approver } = &Host::start().await;
    let onboard = |number: usize| async move {
        let name = format!("customer-{number:03}");
        let first = operator.post("/v1/workspaces", json!({ "name": name })).await;
        let again = operator.post("/v1/workspaces", json!({ "name": name })).await;
        assert_eq!((first.status, again.status, &first.text), (201, 200, &again.text));
        let made = first.ok();
        let settings = json!([made["plan"], made["agentWrites"], made["sendEmail"]]);
        assert_eq!(settings, json!(["team", true, false]));
        let connects = number < ACTIVE;
        if connects {
            let connector = json!({ "url": shop.url(), "token": SHOP_TOKEN });
            operator.in_workspace(&name).connect(connector).await;
        }
        let user = acting_for(&agent.in_workspace(&name), "carol");
        let read = user.call("custom_mcp__list_products", json!({})).await;
        assert_eq!(read["status"], if connects { "completed" } else { "refused" }, "{read}");
    };
    stream::iter(0..CUSTOMERS).for_each_concurrent(8, onboard).await;
    let other_plan = json!({ "name": "customer-000", "plan": "starter" });
    operator.post("/v1/workspaces", other_plan).await.problem(409);

    let alice = acting_for(agent, "alice");
    let held = alice.call("shop__create_order", json!({ "productId": "mug" })).await;
    assert_eq!(held["requiresConfirmation"], true, "{held}");
    for verb in ["approve", "deny"] {
        acting_for(approver, "bob").act(verb, &held).await.problem(404);
        acting_for(&approver.in_workspace("customer-000"), "alice")
            .act(verb, &held)
            .await
            .problem(404);
        alice.act(verb, &held).await.problem(403);
    }
    assert_eq!(acting_for(approver, "bob").get("calls").await.ok()["calls"], json!([]));
    acting_for(approver, "alice").act("approve", &held).await.ok();
    acting_for(agent, "bob").act("resume", &held).await.problem(404);
    assert_eq!(shop.calls().len(), ACTIVE);
    assert_eq!(alice.act("resume", &held).await.ok()["status"], "completed");
    let entry = operator.get("ledger?outcome=completed").await.ok()["entries"][0].take();
    let named = [&entry["caller"], &entry["user"], &entry["confirmedBy"]];
    assert_eq!(named, ["key:agent", "alice", "alice"]);

    let usage = operator.get("/v1/usage").await.ok()["usage"].take();
    let rows = usage.as_array().unwrap();
    let credits: u64 = rows.iter().map(|row| row["credits"].as_u64().unwrap()).sum();
    // Acme has two rows: the call that was held, and the same call completed.
    assert_eq!((rows.len(), credits), (CUSTOMERS + 2, shop.calls().len() as u64));
    let columns = ["workspace", "period", "outcome", "calls", "credits"];
    let line = |row: &serde_json::Value| columns.map(|name| row[name].to_string()).join(",");
    let expected: Vec<_> = [format!("\"{}\"", columns.join("\",\""))]
        .into_iter()
        .chain(rows.iter().map(line))
        .collect();
    let csv = operator.get("/v1/usage?format=csv").await.text;
    let csv: Vec<_> = csv.lines().collect();
    assert_eq!(csv, expected);
    assert_eq!(operator.get("credits").await.ok()["remaining"], 9_999);
}
