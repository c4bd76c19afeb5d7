//! The forwarded principal is accepted exactly when it has the stated shape, and survives sending.

#![no_main]

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use mcp_proto::{Forwarded, MAX_FORWARDED_BYTES};
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    check(data);
    check(URL_SAFE_NO_PAD.encode(data).as_bytes());
});

fn check(header: &[u8]) {
    let json = URL_SAFE_NO_PAD.decode(header).ok().filter(|_| header.len() <= MAX_FORWARDED_BYTES);
    let expected = json.and_then(|json| fuzz::unambiguous(&json).ok()).filter(is_forwarded);
    let decoded = Forwarded::decode(header).ok();
    assert_eq!(decoded.as_ref().map(|decoded| json!(decoded)), expected);

    let Some(mut sent) = decoded else { return };
    let header = sent.encode().expect("it is no longer than it was");
    assert!(http::HeaderValue::from_str(&header).is_ok());
    sent.initiator.take_if(|initiator| *initiator == sent.current);
    assert_eq!(Forwarded::decode(header.as_bytes()).ok(), Some(sent));
}

fn is_forwarded(value: &Value) -> bool {
    let is_member = |(key, value): (&String, &Value)| {
        matches!(key.as_str(), "current" | "initiator") && is_principal(value)
    };
    value.get("current").is_some() && value.as_object().is_some_and(|all| all.iter().all(is_member))
}

fn is_principal(value: &Value) -> bool {
    let is_attribute = |value: &Value| {
        value.is_string() || value.as_array().is_some_and(|list| list.iter().all(Value::is_string))
    };
    let is_member = |(key, value): (&String, &Value)| match key.as_str() {
        "principalId" => value.as_str().is_some_and(|id| !id.is_empty()),
        "principalType" | "authenticator" | "issuer" | "subject" => value.is_string(),
        "attributes" => value.as_object().is_some_and(|all| all.values().all(is_attribute)),
        _ => false,
    };
    let required = ["principalId", "principalType", "authenticator", "attributes"];
    required.iter().all(|key| value.get(key).is_some())
        && value.as_object().is_some_and(|all| all.iter().all(is_member))
}
