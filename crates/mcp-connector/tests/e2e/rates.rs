//! The operator's rate limits.

use serde_json::json;

use crate::support::{Gateway, Reply, Rest};

const CONFIG: &str = "
[rate_limits]
per_key = { calls_per_minute = 1, burst = 3 }
per_user = { calls_per_minute = 1, burst = 4 }
";
const TOOL: &str = "shop__list_products";

async fn by_rest(agent: &Rest) -> Reply {
    agent.post("calls", json!({ "tool": TOOL })).await
}

async fn by_mcp(agent: &Rest, revision: &str) -> Reply {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": revision,
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params = json!({ "name": TOOL, "_meta": meta });
    let agent = agent.with_header("mcp-protocol-version", revision);
    let agent = agent.with_header("mcp-method", "tools/call").with_header("mcp-name", TOOL);
    agent
        .post(
            "/mcp/tools",
            json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }),
        )
        .await
}

#[track_caller]
fn is_limited(reply: &Reply, whose: &str) {
    assert_eq!(reply.status, 429, "{}", reply.text);
    let seconds: u32 = reply.headers["retry-after"].to_str().unwrap().parse().unwrap();
    assert!((1..=60).contains(&seconds));
    let cause =
        format!("this {whose} is over its limit of 1 calls a minute; try again in {seconds} s");
    assert!(reply.text.contains(&cause), "{}", reply.text);
}

#[tokio::test]
async fn a_key_and_a_user_each_have_one_allowance_for_rest_and_mcp() {
    let gateway = Gateway::builder().config(CONFIG).start().await;
    let (shop, operator) = (gateway.with_shop().await, gateway.operator());
    let key = |user| operator.issue(json!({ "name": "k", "role": "agent", "user": user }));
    let (laptop, phone, bob) = (key("ann").await, key("ann").await, key("bob").await);

    by_rest(&laptop).await.ok();
    by_mcp(&laptop, "2026-07-28").await.ok();
    by_mcp(&laptop, "2025-11-25").await.ok();
    is_limited(&by_rest(&laptop).await, "key");
    is_limited(&by_mcp(&laptop, "2026-07-28").await, "key");
    let told = by_mcp(&laptop, "2025-11-25").await.ok();
    assert_eq!(told["result"]["isError"], true);
    assert!(told.to_string().contains("try again in"), "{told}");

    by_rest(&phone).await.ok();
    is_limited(&by_rest(&phone).await, "user");
    by_rest(&bob).await.ok();
    assert_eq!(shop.calls().len(), 5);
    assert_eq!(operator.get("credits").await.ok()["used"], 5);
}
