//! A message says what `serde_json` reads in it, and every well-formed request is accepted.

#![no_main]

use bytes::Bytes;
use fuzz::unambiguous;
use mcp_proto::{Message, Raw, RequestId, RpcError, ToolReply};
use serde::de::IgnoredAny;
use serde_json::{Value, json, value::RawValue};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    std::str::from_utf8(data).into_iter().for_each(check_scan);
    let bytes = Bytes::copy_from_slice(data);
    let expected = unambiguous(data).ok();
    let message = match Message::parse(&bytes) {
        Ok(message) => message,
        Err(error) => {
            assert!(!expected.is_some_and(|value| is_well_formed_request(&value)), "{error}");
            let reply = unambiguous(&RpcError::from(error).reply(None)).expect("a reply is JSON");
            assert!(reply["error"]["code"].is_i64());
            return;
        }
    };
    assert!(serde_json::from_slice::<IgnoredAny>(data).is_ok());
    let Some(expected) = expected else { return };
    let id_of =
        |id: &RequestId| unambiguous(&id.reply(b"{}")).expect("a reply is JSON")["id"].take();
    let object =
        |key: &str| if expected[key].is_null() { json!({}) } else { expected[key].clone() };
    match message {
        Message::Request { id, method, params } => {
            assert_eq!(id_of(&id), expected["id"]);
            assert_eq!(expected["method"], *method);
            assert_eq!(params.to_value(), object("params"));
        }
        Message::Notification { method, params } => {
            assert_eq!(expected.get("id"), None);
            assert_eq!(expected["method"], *method);
            assert_eq!(params.to_value(), object("params"));
        }
        Message::Response { id, outcome } => {
            assert!(expected["method"].is_null());
            assert_eq!(id.as_ref().map(id_of).as_ref(), expected.get("id").filter(|id| is_id(id)));
            match outcome {
                Ok(ToolReply::Complete(result)) => {
                    assert_eq!(unambiguous(result.json()), Ok(object("result")));
                    assert_eq!(result.is_error(), expected["result"]["isError"] == true);
                }
                Ok(ToolReply::InputRequired(_)) => {
                    assert_eq!(expected["result"]["resultType"], "input_required");
                }
                Err(error) => assert_eq!(expected["error"]["code"], error.code),
            }
        }
    }
});

/// The scan accepts what `serde_json` does, and finds the same text in a string.
fn check_scan(text: &str) {
    for text in [text, &format!("\"{text}\"")] {
        let raw = Raw::parse(text).ok();
        assert_eq!(raw.map(Raw::get), serde_json::from_str(text).map(RawValue::get).ok());
        let decoded = raw.and_then(Raw::text);
        if let Ok(expected) = serde_json::from_str::<String>(text) {
            assert_eq!(decoded.as_deref(), Some(&*expected));
        }
    }
}

fn is_id(id: &Value) -> bool {
    id.is_string() || id.is_number()
}

fn is_well_formed_request(message: &Value) -> bool {
    message["jsonrpc"] == "2.0"
        && message["method"].is_string()
        && message.get("id").is_none_or(is_id)
        && message.get("params").is_none_or(Value::is_object)
        && message.get("result").or(message.get("error")).is_none()
}
