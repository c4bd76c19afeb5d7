use mcp_proto::{Object, Raw, RawBuf};
use proptest::prelude::*;
use serde_json::{Value, json, value::RawValue};

/// Pieces of a string, valid and not, with runs long enough to put each anywhere in a block.
const STRING: &str =
    r#"(a{0,70}|\\{1,70}|\\["/bfnrt]|\\u00[0-9a-fA-F]{2}|\\ud83d\\ude00|é世😀|[ !#\x7f]){0,12}"#;
const FAULT: &str = r#"["\x00\x1f\n]|\\[ax0é]|\\u[0-9a-g]{0,4}|\\ud83d|\\ude00|"#;
const TOKENS: &str =
    r#"([\]\[{}:, \n]|"a"|"a":|true|false|null|nul|[-+0-1.eE]{1,4}|\{\}|\[\]){0,9}"#;

fn agrees_with_serde_json(text: &str) {
    let expected = serde_json::from_str::<&RawValue>(text).map(RawValue::get).ok();
    assert_eq!(Raw::parse(text).map(Raw::get).ok(), expected, "{text:?}");
    let object = Object::parse(text).map(|object| object.json().get()).ok();
    assert_eq!(object, expected.filter(|json| json.starts_with('{')), "{text:?}");
    if let Ok(value) = serde_json::from_str::<String>(text) {
        assert_eq!(Raw::parse(text).unwrap().text().unwrap(), value, "{text:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2_000, ..crate::seeded() })]

    #[test]
    fn strings_are_checked_and_decoded_as_serde_json_does(
        before in STRING, fault in FAULT, after in STRING, trailing in 0..80_usize,
    ) {
        agrees_with_serde_json(&format!("\"{before}{fault}{after}\"{:trailing$}", ""));
        agrees_with_serde_json(&format!("\"{before}{after}"));
    }

    #[test]
    fn structure_is_checked_as_serde_json_does(tokens in TOKENS) {
        for text in [format!("[{tokens}]"), format!(r#"{{"k":{tokens}}}"#), format!("{{{tokens}}}"), tokens] {
            agrees_with_serde_json(&text);
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_value_with_any_byte_missing_is_judged_as_serde_json_does(value in crate::any_json(r#"[a"\\]{0,3}"#)) {
        let text = format!("{value:#}");
        agrees_with_serde_json(&text);
        for (at, character) in text.char_indices() {
            agrees_with_serde_json(&[&text[..at], &text[at + character.len_utf8()..]].concat());
        }
    }
}

#[test]
fn half_of_a_surrogate_pair_is_replaced() {
    let raw = Raw::parse(r#""a\ud83d\n\ude00\ud83d\u0041\ud83d\ude00\ud83d""#).unwrap();
    assert_eq!(raw.text().unwrap(), "a\u{fffd}\n\u{fffd}\u{fffd}A😀\u{fffd}");
}

#[test]
fn depth_takes_no_stack() {
    let text = format!("{}0{}", r#"[{"a":"#.repeat(500_000), "}]".repeat(500_000));
    assert_eq!(Raw::parse(&text).unwrap().get().len(), text.len());
    Raw::parse(&text[..text.len() - 1]).unwrap_err();
}

#[test]
fn a_fault_is_named_with_its_place() {
    let error = Raw::parse("{\n\"a\" 1}").unwrap_err();
    assert_eq!(error.to_string(), "expected `:` at line 2 column 5");
    assert_eq!(Object::parse("[]").unwrap_err().to_string(), "expected an object");
}

#[test]
fn the_objects_of_a_list_are_shared_with_it() {
    let list = RawBuf::parse(r#" [ {"a": 1.50} , 7, {} ] "#.into()).unwrap();
    let items = list.raw().objects().unwrap().map(|item| Some(list.share(item?.json())));
    assert_eq!(
        serde_json::to_string(&items.collect::<Vec<_>>()).unwrap(),
        r#"[{"a": 1.50},null,{}]"#
    );
    assert!(RawBuf::NULL.raw().objects().is_none());
    assert_eq!(RawBuf::parse("prose".into()).unwrap_err(), "prose");
    assert_eq!(json!(RawBuf::string("\"")), Value::from("\""));
}
