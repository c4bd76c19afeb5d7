use mcp_proto::{Arguments, Tool, header};
use proptest::prelude::*;
use serde_json::{Value, json};

fn tool(properties: &Value) -> Result<Tool, mcp_proto::ToolError> {
    Tool::parse(&json!({ "name": "t", "inputSchema": { "properties": properties } }).to_string())
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_value_is_safe_and_comes_back(value in r"(=\?base64\?)?[ \t\r\n\x00\x7fa-c世]{0,6}(\?=)?") {
        let encoded = header::encode(&value);
        prop_assert!(encoded.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && encoded.trim() == encoded);
        prop_assert_eq!(header::decode(encoded.as_bytes()).unwrap(), value.as_str());
    }
}

#[test]
fn only_what_needs_it_is_encoded() {
    assert_eq!(header::encode("us west-1"), "us west-1");
    assert_eq!(header::encode(" padded "), "=?base64?IHBhZGRlZCA=?=");
    assert_eq!(header::decode(b"=?base64?!?="), None);
    assert_eq!(header::decode("é".as_bytes()), None);
}

#[test]
fn an_integer_is_mirrored_in_decimal() {
    let tool = tool(&json!({ "n": { "type": ["integer", "null"], "x-mcp-header": "N" } })).unwrap();
    for (number, text) in
        [("-7", "-7"), ("4.2e1", "42"), ("-0", "0"), ("9007199254740993", "9007199254740993")]
    {
        let arguments = Arguments::parse(&format!(r#"{{"n":{number},"other":1}}"#)).unwrap();
        assert_eq!(header::params(&tool, &arguments), [("mcp-param-n".into(), text.into())]);
    }
}

#[test]
fn an_invalid_annotation_sets_its_tool_aside() {
    let named = |name: Value| json!({ "type": "string", "x-mcp-header": name });
    for (properties, words) in [
        (json!({ "a": named(json!("")) }), "not a valid header name"),
        (json!({ "a": named(json!("A\r\nB")) }), "not a valid header name"),
        (json!({ "a": named(json!(1)) }), "not a valid header name"),
        (json!({ "a": named(json!("A")), "b": named(json!("a")) }), "used twice"),
        (json!({ "a": { "type": "number", "x-mcp-header": "A" } }), "not on a string"),
        (json!({ "a": { "items": named(json!("A")) } }), "`properties` alone"),
        (json!({ "a": { "anyOf": [named(json!("A"))] } }), "`properties` alone"),
    ] {
        let error = tool(&properties).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    tool(&json!({ "x-mcp-header": { "default": { "x-mcp-header": "" } } })).unwrap();
}
