//! The limits on single fields and on counts of things.

use connector_service::limits::{
    MAX_CALL_SECONDS, MAX_CONNECTOR_BYTES, MAX_DESCRIPTION_CHARS, MAX_LABEL_BYTES, MAX_PAGE,
    MAX_PROVIDED, MAX_QUERY_BYTES, MAX_TOP_UP, MAX_WAIT_SECONDS,
};
use serde_json::{Value, json};

use super::{Rig, says};

fn letters(length: usize) -> String {
    "a".repeat(length)
}

fn named(count: usize) -> Value {
    Value::Object((0..count).map(|n| (format!("x-{n}"), json!("v"))).collect())
}

/// A method, a path, the largest size, a body of a size, and what the refusal says.
type Field = (&'static str, &'static str, usize, fn(usize) -> Value, &'static str);

#[rustfmt::skip]
const FIELDS: &[Field] = &[
    ("POST", "calls", MAX_LABEL_BYTES, |n| json!({ "tool": "s__get_ok", "callId": letters(n) }), "callId"),
    ("POST", "calls", MAX_LABEL_BYTES, |n| json!({ "tool": "s__get_ok", "sessionId": letters(n) }), "sessionId"),
    ("POST", "calls", MAX_WAIT_SECONDS as usize, |n| json!({ "tool": "s__get_ok", "waitSeconds": n }), "waitSeconds"),
    ("POST", "keys", MAX_LABEL_BYTES, |n| json!({ "name": letters(n), "role": "agent" }), "name"),
    ("POST", "keys", MAX_LABEL_BYTES, |n| json!({ "name": "k", "role": "agent", "user": letters(n) }), "user"),
    ("POST", "credits", MAX_TOP_UP as usize, |n| json!({ "amount": n }), "amount"),
    ("POST", "/v1/workspaces", 64, |n| json!({ "name": letters(n) }), "name"),
    ("PATCH", "connectors/s", MAX_DESCRIPTION_CHARS, |n| json!({ "description": letters(n) }), "description"),
    ("PATCH", "connectors/s", MAX_CALL_SECONDS as usize, |n| json!({ "timeoutSeconds": n }), "timeoutSeconds"),
    ("PATCH", "connectors/s", 64, |n| json!({ "providedArguments": { "a": vec![json!({ "$expr": "1" }); n] } }), "64"),
    ("PATCH", "connectors/s", MAX_PROVIDED, |n| json!({ "providedArguments": named(n) }), "at most 128"),
    ("PATCH", "connectors/s", MAX_PROVIDED, |n| json!({ "headers": named(n) }), "at most 128"),
];

#[tokio::test]
async fn a_field_is_taken_at_its_limit_and_refused_past_it() {
    let rig = Rig::new([]).await;
    let operator = rig.gateway.operator();
    for &(method, path, most, body, cause) in FIELDS {
        let send =
            |size| operator.send(operator.request(method.parse().unwrap(), path).json(&body(size)));
        send(most).await.ok();
        says(send(most + 1).await.problem(400), cause);
        assert!(send(most * 100).await.problem(400).len() < 1_000, "{cause}");
    }
    operator.get(&format!("tools?limit={MAX_PAGE}&query={}", letters(MAX_QUERY_BYTES))).await.ok();
    says(operator.get(&format!("ledger?limit={}", MAX_PAGE + 1)).await.problem(400), "limit");
    says(
        operator.get(&format!("tools?query={}", letters(MAX_QUERY_BYTES + 1))).await.problem(400),
        "query",
    );

    let settings = |bytes| json!({ "description": "", "headers": null, "providedArguments": { "a": letters(bytes) } });
    operator.patch("connectors/s", settings(MAX_CONNECTOR_BYTES - 5_000)).await.ok();
    says(
        operator.patch("connectors/s", settings(MAX_CONNECTOR_BYTES)).await.problem(400),
        "262144 bytes",
    );

    let repeated = json!({ "tools": vec![json!({ "name": "get_ok", "enabled": true }); 10_000] });
    let reviewed = operator.patch("connectors/s/tools", repeated).await.ok();
    assert_eq!(reviewed["tools"].as_array().unwrap().len(), 1);
    operator.built("s").await;
    rig.is_unharmed(150).await;
}
