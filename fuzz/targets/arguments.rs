//! Arguments mean what `serde_json` says, and their digest ignores key order and nothing else.

#![no_main]

use fuzz::{Unreadable, depth, unambiguous};
use mcp_proto::{Arguments, Json, MAX_DEPTH};
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let parsed: Vec<_> = text.splitn(2, '\0').filter_map(parse).collect();
    if let [one, other] = &parsed[..] {
        let alike = reordered(one, |members| members.sort_by(|a, b| a.0.cmp(&b.0)))
            == reordered(other, |members| members.sort_by(|a, b| a.0.cmp(&b.0)));
        assert_eq!(one.digest() == other.digest(), alike);
    }
});

fn parse(text: &str) -> Option<Arguments> {
    let parsed = Arguments::parse(text).ok();
    match unambiguous(text.as_bytes()) {
        Ok(Value::Null) => assert_eq!(parsed.as_ref().map(Arguments::to_value), Some(json!({}))),
        Ok(value) => {
            let expected =
                Some(value).filter(|value| value.is_object() && depth(value) <= MAX_DEPTH);
            assert_eq!(parsed.as_ref().map(Arguments::to_value), expected);
        }
        Err(Unreadable::AmbiguousKey) => assert_eq!(parsed, None),
        Err(Unreadable::Other) => {}
    }
    let arguments = parsed?;
    let sent = arguments.to_string();
    assert_eq!(Arguments::parse(&sent).ok().as_ref(), Some(&arguments));
    assert!(text.trim() == "null" || outside_strings(&sent) == outside_strings(text));
    assert_eq!(reordered(&arguments, <[_]>::reverse).digest(), arguments.digest());
    Some(arguments)
}

/// The structure and the text of every number.
fn outside_strings(json: &str) -> String {
    let unescaped = json.replace("\\\\", "").replace("\\\"", "");
    unescaped.split('"').step_by(2).flat_map(str::split_ascii_whitespace).collect()
}

fn reordered(arguments: &Arguments, order: fn(&mut [(String, Json)])) -> Arguments {
    fn walk(json: &mut Json, order: fn(&mut [(String, Json)])) {
        match json {
            Json::Array(items) => items.iter_mut().for_each(|item| walk(item, order)),
            Json::Object(members) => {
                order(members);
                members.iter_mut().for_each(|(_, value)| walk(value, order));
            }
            _ => {}
        }
    }
    let members = arguments.iter().map(|(key, value)| (key.to_owned(), value.clone()));
    let mut json = Json::Object(members.collect());
    walk(&mut json, order);
    json.try_into().expect("it is still an object")
}
