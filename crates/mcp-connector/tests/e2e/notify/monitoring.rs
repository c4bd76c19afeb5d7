//! Logs, metrics and traces.

use mcp_testkit::Server;
use serde_json::{Value, json};

use super::receivers::{Endpoint, read_officially};
use crate::support::{Gateway, http};

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const PARENT: &str = "b7ad6b7169203331";

/// The value of one series, named without its prefix.
pub(super) async fn metric(gateway: &Gateway, series: &str) -> f64 {
    let (scrape, name) =
        (gateway.operator().get("/metrics").await.text, format!("mcp_connector_{series} "));
    let value = scrape.lines().find_map(|line| line.strip_prefix(&name));
    value.unwrap_or_else(|| panic!("no {series} in {scrape}")).parse().unwrap()
}

#[tokio::test]
async fn no_level_of_logging_shows_a_secret_an_argument_or_a_result() {
    let gateway =
        Gateway::builder().args(&["--log", "trace", "--log-format", "json"]).start().await;
    let shop = Server::builder().tools(mcp_testkit::shop()).bearer("hush-token");
    let (shop, operator) = (shop.start().await.unwrap(), gateway.operator());
    let connector = json!({
        "name": "shop",
        "url": format!("{}?key=hush-query", shop.url()),
        "token": "hush-token",
        "headers": { "x-tenant": "hush-header" },
        "providedArguments": { "tenant": "hush-provided" },
    });
    gateway.connect(connector).await;
    operator.post("connectors", json!({ "url": shop.url(), "token": "hush-wrong" })).await.ok();
    operator.built("custom_mcp").await;
    operator.allow_writes(&["shop.*"]).await;
    let (agent, approver) = (gateway.key("agent").await, gateway.key("approver").await);
    let member = json!({ "email": "ann@example.com", "role": "owner" });
    let link = operator.post("members", member).await.ok()["link"].take();

    agent.call("shop__list_products", json!({ "note": "hush-read" })).await;
    agent.call("shop__get_order", json!({ "orderId": "hush-invalid" })).await;
    agent.call("hush-no-such-tool", json!({})).await;
    let held = agent.call("shop__create_order", json!({ "productId": "hush-write" })).await;
    approver.act("approve", &held).await.ok();
    assert!(agent.act("resume", &held).await.text.contains("There is no product"));
    let held = agent.call("shop__cancel_order", json!({ "orderId": 1 })).await;
    let deny = format!("calls/{}/deny", held["callId"].as_str().unwrap());
    approver.post(&deny, json!({ "reason": "hush-reason" })).await.ok();
    gateway.client("hush-unknown-key").get("tools").await.problem(401);

    let log = gateway.log();
    let token = link.as_str().unwrap().rsplit('=').next().unwrap();
    for secret in ["hush", "Stoneware", token, &agent.key, &approver.key, &operator.key] {
        assert!(!log.contains(secret), "{secret} is in the log");
    }
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let has = |tool: &str, outcome: &str| {
        lines.iter().any(|line| line["tool"] == tool && line["outcome"] == outcome)
    };
    assert!(has("shop__list_products", "completed") && has("shop__create_order", "approved"));
}

#[tokio::test]
async fn by_default_writes_and_changes_are_logged_and_reads_are_not() {
    let gateway = Gateway::start().await;
    let (_shop, agent) = (gateway.with_shop().await, gateway.key("agent").await);
    agent.call("shop__list_products", json!({})).await;
    agent.call("shop__create_order", json!({ "productId": "mug" })).await;
    let log = gateway.log();
    assert!(log.contains("the connector shop is ready") && log.contains("shop__create_order"));
    assert!(!log.contains("shop__list_products"));
    gateway.cli(&["config", "check", "--log", "debgu"]).await.says("is not one of");
}

#[tokio::test]
async fn metrics_count_every_call_under_fixed_labels_for_their_own_key() {
    let key = "a-key-for-the-scraper";
    let gateway = Gateway::builder().env("MCP_CONNECTOR_METRICS_KEY", key).start().await;
    let (scraper, admin) = (gateway.client(key), gateway.key("admin").await);
    let series = async || scraper.get("/metrics").await.text.lines().count();
    let at_first = series().await;
    let _shop = gateway.with_shop().await;
    for number in 0..3 {
        admin.call("shop__list_products", json!({})).await;
        admin.call(&format!("made__up_{number}"), json!({})).await;
    }
    let held = admin.call("shop__create_order", json!({ "productId": "mug" })).await;
    gateway.key("approver").await.act("approve", &held).await.ok();
    admin.act("resume", &held).await.ok();
    for (series, value) in [
        (r#"calls_total{class="read",outcome="completed"}"#, 3.0),
        (r#"calls_total{class="write",outcome="completed"}"#, 1.0),
        (r#"calls_total{class="none",outcome="refused"}"#, 3.0),
        (r#"refusals_total{gate="confirmation"}"#, 1.0),
        (r#"decisions_total{outcome="approved"}"#, 1.0),
        (r#"call_duration_seconds_count{class="read"}"#, 3.0),
        (r#"call_duration_seconds_count{class="write"}"#, 1.0),
        (r#"call_duration_seconds_bucket{le="+Inf",class="read"}"#, 3.0),
        ("credits_total", 4.0),
    ] {
        assert_eq!(metric(&gateway, series).await, value, "{series}");
    }
    assert_eq!(series().await, at_first);

    scraper.get("tools").await.problem(401);
    admin.get("/metrics").await.problem(403);
    let anonymous = http().get(format!("{}/metrics", gateway.url)).send().await.unwrap();
    assert_eq!(anonymous.status(), 401);
}

/// The `traceparent` that the shop gets with a read that came with this one.
async fn passed_on(gateway: &Gateway, shop: &Server, traceparent: &str) -> Option<String> {
    let caller = gateway.operator().with_header("traceparent", traceparent);
    caller.call("shop__list_products", json!({ "note": "hush" })).await;
    let call = shop.calls().pop().unwrap();
    call.headers.get("traceparent").map(|value| value.to_str().unwrap().into())
}

#[tokio::test]
async fn with_no_collector_only_a_well_formed_traceparent_is_passed_on() {
    let gateway = Gateway::start().await;
    let (shop, traceparent) = (gateway.with_shop().await, format!("00-{TRACE}-{PARENT}-01"));
    assert_eq!(passed_on(&gateway, &shop, &traceparent).await, Some(traceparent));
    assert_eq!(passed_on(&gateway, &shop, "any other text").await, None);
}

#[tokio::test]
async fn a_call_and_its_send_join_the_callers_trace() {
    let collector = Endpoint::start().await;
    let config = format!("otlpUrl = '{}'\notlpHeaders.x-api-key = 'k'", collector.url);
    let mut gateway = Gateway::builder().config(config).start().await;
    let (shop, unsampled) = (gateway.with_shop().await, format!("00-{TRACE}-{PARENT}-00"));
    assert_eq!(passed_on(&gateway, &shop, &unsampled).await, Some(unsampled));
    let seen = passed_on(&gateway, &shop, &format!("00-{TRACE}-{PARENT}-01")).await.unwrap();
    gateway.operator().call("shop__create_order", json!({ "productId": "hush" })).await;
    gateway.stop().await;

    let mut spans = Vec::new();
    for post in collector.posts("/v1/traces") {
        assert!(post.headers["x-api-key"] == "k" && !post.body.contains("hush"));
        let batch = &post.json()["resourceSpans"][0]["scopeSpans"][0]["spans"];
        spans.extend_from_slice(batch.as_array().unwrap());
    }
    let [send, call, held] = &spans[..] else { panic!("{spans:#?}") };
    assert_eq!(call["name"], "tools/call shop__list_products");
    assert_eq!([&call["traceId"], &call["parentSpanId"]], [TRACE, PARENT]);
    assert_eq!(send["parentSpanId"], call["spanId"]);
    assert_eq!(seen, format!("00-{TRACE}-{}-01", send["spanId"].as_str().unwrap()));
    assert!(held["traceId"] != TRACE && held.to_string().contains("confirmation"));
}

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn the_official_libraries_read_the_traces_and_the_metrics() {
    let collector = Endpoint::start().await;
    // The collector needs no allowance, and naming it gives none.
    let gateway = Gateway::builder().guarded().args(&["--otlp-url", &collector.url]).start().await;
    let operator = gateway.operator();
    operator.post("webhooks", json!({ "url": collector.url })).await.problem(400);
    operator.call("made__up", json!({})).await;
    let export = collector.awaited("/v1/traces", 1).await.remove(0);
    assert_eq!(read_officially("traces", &export.body).await, Some(json!([["tools/call", 16, 8]])));
    let families = read_officially("metrics", &operator.get("/metrics").await.text).await.unwrap();
    assert_eq!(families["mcp_connector_calls"], "counter");
    assert_eq!(families["mcp_connector_call_duration_seconds"], "histogram");
}
