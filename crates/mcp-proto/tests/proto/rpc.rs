use bytes::Bytes;
use mcp_proto::{Message, Revision, RpcError, ToolReply, ToolResult};
use proptest::prelude::*;
use serde_json::{Value, json};

fn outcome(response: impl ToString) -> Result<ToolReply, RpcError> {
    match Message::parse(&response.to_string().into()).unwrap() {
        Message::Response { outcome, .. } => outcome,
        other => panic!("{other:?}"),
    }
}

fn result(json: &str) -> ToolResult {
    match outcome(format!(r#"{{"id":"}}{{","result": {json} ,"jsonrpc":"2.0","x":{{}}}}"#)) {
        Ok(ToolReply::Complete(result)) => result,
        other => panic!("{other:?}"),
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_result_comes_out_byte_for_byte(first in crate::any_json(r#"[a"\\{}]{0,3}"#), key in r#"[a"{}]{0,3}"#) {
        let text = format!("{:#}", json!({ key: first, "z}": [] }));
        let result = result(&text);
        prop_assert_eq!(result.json(), &text);
    }
}

#[test]
fn a_request_id_is_echoed_exactly() {
    for id in ["0", "-1", "1.50", "9007199254740993", r#""""#, r#""\u0061""#] {
        let request = format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools\/list"}}"#).into();
        let Ok(Message::Request { id: parsed, method, .. }) = Message::parse(&request) else {
            panic!("{id}")
        };
        assert_eq!(method, "tools/list");
        assert_eq!(
            parsed.reply(b"{}"),
            format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{}}}}"#).as_bytes()
        );
    }
}

#[test]
fn a_bad_message_gets_the_right_code() {
    let cases: [(&[u8], _); 12] = [
        (b"", RpcError::PARSE_ERROR),
        (b"\xff", RpcError::PARSE_ERROR),
        (br#"{"jsonrpc":"2.0","method":"a"} {}"#, RpcError::PARSE_ERROR),
        (br#" [{"jsonrpc":"2.0","method":"a"}]"#, RpcError::INVALID_REQUEST),
        (br#"{"jsonrpc":"2.0","method":"a","\u006dethod":"b"}"#, RpcError::INVALID_REQUEST),
        (
            br#"{"jsonrpc":"2.0","method":"a","params":{"n":1,"\u006e":2}}"#,
            RpcError::INVALID_REQUEST,
        ),
        (br#"{"jsonrpc":"2.0","method":"a","params":[1]}"#, RpcError::INVALID_REQUEST),
        (br#"{"jsonrpc":"2.0","method":"a","id":null}"#, RpcError::INVALID_REQUEST),
        (br#"{"jsonrpc":"2.0","method":1}"#, RpcError::INVALID_REQUEST),
        (br#"{"jsonrpc":"1.0","method":"a"}"#, RpcError::INVALID_REQUEST),
        (br#"{"error":{"code":404,"message":"from some other API"}}"#, RpcError::INVALID_REQUEST),
        (b"7", RpcError::INVALID_REQUEST),
    ];
    for (message, code) in cases {
        let error = RpcError::from(Message::parse(&Bytes::from(message)).unwrap_err());
        assert_eq!(error.code, code, "{}", message.escape_ascii());
    }
}

#[test]
fn an_error_survives_a_round_trip() {
    let error = RpcError::unsupported_version("1900-01-01", &Revision::ALL);
    assert_eq!(outcome(String::from_utf8(error.reply(None)).unwrap()).unwrap_err(), error);
    assert!(error.is_modern() && !RpcError::new(RpcError::METHOD_NOT_FOUND, "").is_modern());
    for (revision, date) in
        Revision::ALL.into_iter().zip(error.data["supported"].as_array().unwrap())
    {
        assert_eq!(Revision::parse(date.as_str().unwrap()), Some(revision));
    }
}

#[test]
fn only_an_error_result_carries_a_challenge() {
    for (is_error, challenge, expected) in [
        (json!(true), json!("Bearer a"), (true, Some("Bearer a"))),
        (json!(true), json!(["Bearer a"]), (true, Some("Bearer a"))),
        (json!(true), json!(7), (true, None)),
        (json!(false), json!("Bearer a"), (false, None)),
        (Value::Null, Value::Null, (false, None)),
    ] {
        let text = json!({ "isError": is_error, "_meta": { "mcp/www_authenticate": challenge } })
            .to_string();
        for result in [result(&text), ToolResult::parse(text.clone().into()).unwrap()] {
            assert_eq!((result.is_error(), result.challenge()), expected);
        }
    }
}

#[test]
fn a_result_is_always_an_object() {
    assert_eq!(result("null").json(), "{}");
    for other in ["null", "[]", "7", "{"] {
        assert!(ToolResult::parse(other.into()).is_err(), "{other}");
    }
}

#[test]
fn a_server_cannot_claim_that_its_state_is_local() {
    let result = json!({ "resultType": "input_required", "requestState": "s", "isLocal": true });
    let Ok(ToolReply::InputRequired(asked)) = outcome(json!({ "id": 1, "result": result })) else {
        panic!()
    };
    assert_eq!((asked.request_state.as_deref(), asked.is_local), (Some("s"), false));
}

#[test]
fn an_envelope_is_judged_by_its_meaning() {
    Message::parse(&r#"{"jsonrpc":"2\u002e0","method":"ping"}"#.into()).unwrap();
    Message::parse(&r#"{"jsonrpc":2.0,"method":"ping"}"#.into()).unwrap_err();
    Message::parse(&r#"{"jsonrpc":"2.0","id":1,"error":[1]}"#.into()).unwrap_err();
}

#[test]
fn details_that_would_make_a_huge_tree_are_dropped() {
    for (values, is_kept) in [(0, true), (1, false)] {
        let data = vec![0; mcp_proto::MAX_DETAIL_VALUES + values];
        let bytes = format!(r#"{{"id":1,"error":{{"code":7,"data":{data:?}}}}}"#).into();
        let Ok(Message::Response { outcome: Err(error), .. }) = Message::parse(&bytes) else {
            panic!("it is an error");
        };
        assert_eq!((error.code, error.data.is_array()), (7, is_kept));
    }
}
