use mcp_proto::{Listing, MAX_TOOL_BYTES, Tool, ToolPage};
use proptest::prelude::*;
use serde_json::{Value, json};

fn parse(definition: &Value) -> Tool {
    Tool::parse(&definition.to_string()).unwrap()
}

fn schema(given: &Value) -> Value {
    parse(&json!({ "name": "t", "inputSchema": given })).input_schema
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_repaired_tool_needs_no_more_repair(
        property in crate::any_json(r"type|properties|items|anyOf|oneOf|not|required|\$ref|a"),
    ) {
        let tool = parse(&json!({ "name": "t", "inputSchema": { "properties": { "p": property } } }));
        prop_assert_eq!(parse(&json!(tool)), tool);
    }
}

#[test]
fn an_absent_schema_takes_any_object() {
    for given in
        [json!(null), json!(true), json!({}), json!([]), json!("{}"), json!({ "type": "any" })]
    {
        assert_eq!(schema(&given), json!({ "type": "object" }));
    }
    let tool = parse(
        &json!({ "name": "t", "description": null, "annotations": { "readOnlyHint": "true" } }),
    );
    assert_eq!((&*tool.description, tool.annotations.unwrap().read_only_hint), ("", None));
}

#[test]
fn what_no_validator_could_read_is_dropped() {
    for (given, repaired) in [
        (json!({ "type": "any", "title": "T" }), json!({ "title": "T" })),
        (json!({ "type": ["String", "null"] }), json!({ "type": ["string", "null"] })),
        (json!({ "$ref": "#/$defs/gone" }), json!({})),
        (json!({ "$ref": "https://example.com/s.json" }), json!({})),
        (json!({ "$ref": "file:///s.json#/properties" }), json!({})),
        (
            json!({ "required": true, "description": null, "default": null }),
            json!({ "default": null }),
        ),
        (json!({ "properties": [], "required": ["a", "a", 1] }), json!({ "required": ["a"] })),
        (
            json!({ "items": { "anyOf": [{ "type": "any" }] } }),
            json!({ "items": { "anyOf": [{}] } }),
        ),
        (json!("string"), json!({})),
        (json!({ "oneOf": [{ "$ref": "#/a" }, { "$ref": "#/b" }] }), json!({ "anyOf": [{}, {}] })),
        (json!({ "not": { "type": "thing" } }), json!({})),
        (json!({ "oneOf": [{ "title": null }] }), json!({ "oneOf": [{}] })),
    ] {
        assert_eq!(schema(&json!({ "properties": { "p": given } }))["properties"]["p"], repaired);
    }
}

#[test]
fn a_sound_schema_is_left_alone() {
    let sound = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "anyOf": [{ "$ref": "#/$defs/a%20b" }, { "$ref": "#named" }, { "$ref": "urn:inner" }],
        "$defs": { "a b": { "$anchor": "named" }, "c": { "$id": "urn:inner" } },
        "properties": {
            "type": { "pattern": "(?=x)", "const": { "type": "any", "$ref": "data" } },
            "$ref": { "$ref": "#" },
        },
        "additionalProperties": false,
    });
    assert_eq!(schema(&sound), sound);
}

#[test]
fn a_bad_tool_costs_only_itself_and_has_a_true_reason() {
    let deep = format!("{}{}", "[".repeat(110), "]".repeat(110));
    let huge = "x".repeat(MAX_TOOL_BYTES);
    let result = format!(
        r#"{{"tools":[null,{{"name":""}},{{"name":"good"}},{{"name":"good","title":"again"}},
        {{"name":"text","inputSchema":{{"type":"string"}}}},{{"name":"deep","inputSchema":{{"default":{deep}}}}},
        {{"name":"huge","description":"{huge}"}},{{"name":"torn","description":"\ud800"}}]}}"#
    );
    let mut listing = Listing::default();
    listing.add(&ToolPage::parse(result.as_bytes()).unwrap());
    let list = listing.finish();
    assert_eq!(list.tools, [parse(&json!({ "name": "good" }))]);
    let expected = [
        ("#1", "no name"),
        ("#2", "no name"),
        ("text", "does not describe an object"),
        ("deep", "nested more than"),
        ("huge", "larger than"),
        ("torn", "cannot be read"),
    ];
    assert_eq!(list.set_aside.len(), expected.len());
    for (tool, (name, words)) in list.set_aside.iter().zip(expected) {
        assert!(tool.name == name && tool.reason.contains(words), "{tool:?}");
    }
}

#[test]
fn a_fingerprint_covers_every_field() {
    let base = json!({ "name": "t" });
    for (field, value) in [
        ("name", json!("u")),
        ("title", json!("T")),
        ("description", json!("\u{200b}")),
        ("inputSchema", json!({ "required": ["a"] })),
        ("outputSchema", json!({})),
        ("annotations", json!({ "readOnlyHint": true })),
    ] {
        let mut changed = base.clone();
        changed[field] = value;
        assert_ne!(parse(&changed).fingerprint(), parse(&base).fingerprint(), "{field}");
    }
}
