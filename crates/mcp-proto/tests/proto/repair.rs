//! JSON as servers really write it.

use bytes::Bytes;
use mcp_proto::{Message, ToolReply, repair};
use proptest::prelude::*;
use serde_json::{Value, json};

#[test]
fn faults_are_repaired_and_text_that_looks_like_one_is_not() {
    let sent =
        b"[\"caf\xE9\x1b\t\", NaN,-Infinity, \"\\\" NaN\", 1e999, \"\\ud83d\", \"\\\\ud83d\"]";
    let repaired = r#"["caf�\u001b\u0009", null,null, "\" NaN", 1e999, "\ufffd", "\\ud83d"]"#;
    assert_eq!(repair(sent), repaired);
}

#[test]
fn an_error_and_a_question_keep_their_text_around_half_a_pair() {
    let error = Bytes::from(r#"{"id":1,"error":{"code":1,"message":"cut \ud83d"}}"#);
    let Ok(Message::Response { outcome: Err(error), .. }) = Message::parse(&error) else {
        panic!("it is an error");
    };
    assert_eq!(error.message, "cut �");

    let params = mcp_proto::Object::parse(r#"{"message":"cut \ud83d"}"#).unwrap();
    assert_eq!(params.to_value(), json!({ "message": "cut �" }));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_result_loses_its_half_pairs_and_nothing_else(
        text in r"(\\ud83d|\\uDE00|\\\\|ud83d|\\u00e9|x{1,70}){0,8}",
    ) {
        let result = format!(r#"{{"text":"{text}"}}"#);
        let message = Bytes::from(format!(r#"{{"id":1,"result":{result}}}"#));
        let Ok(Message::Response { outcome: Ok(ToolReply::Complete(read)), .. }) =
            Message::parse(&message)
        else {
            panic!("it is a result");
        };
        let expected = mcp_proto::Object::parse(&result).unwrap().text("text").unwrap();
        let value: Value = serde_json::from_slice(read.json()).unwrap();
        prop_assert_eq!(value["text"].as_str(), Some(&*expected));
        prop_assert_eq!(read.json() == &result, !expected.contains('�'));
    }
}
