//! What a model is shown.

use serde_json::json;
use tool_schema::{for_model, without};

use super::{check, takes, to, with_argument};

#[test]
fn alternatives_at_the_top_become_one_object() {
    let (text, id) = (json!({ "type": "string" }), json!({ "type": "integer" }));
    let schema = json!({
        "type": "object",
        "description": "Finds a user.",
        "allOf": [to("base")],
        "oneOf": [
            { "properties": { "by": { "const": "id" }, "id": id, "name": false }, "required": ["by", "id"] },
            { "properties": { "by": { "const": "name" }, "name": text, "team": text }, "required": ["by", "name", "team"] },
        ],
        "not": { "required": ["id", "team"] },
        "$defs": { "base": { "properties": { "team": text, "org": text }, "required": ["org"] } },
    });
    assert_eq!(
        for_model(schema.clone()),
        json!({
            "type": "object",
            "description": "Finds a user. Give exactly one of these: id; name and team.",
            "properties": {
                "by": { "anyOf": [{ "const": "id" }, { "const": "name" }] },
                "id": id, "name": text, "org": text, "team": text,
            },
            "required": ["by", "org"],
            "$defs": schema["$defs"],
        })
    );
    let neither = r#"{"by":"id","org":"o"}"#;
    assert!(check(&for_model(schema.clone()), neither).is_ok() && check(&schema, neither).is_err());
}

#[test]
fn a_reference_into_a_branch_still_leads_there() {
    let listed = for_model(json!({ "anyOf": [
        { "properties": { "b": { "type": "integer" } } },
        { "properties": { "a": { "$ref": "#/anyOf/0/properties/b" } } },
    ] }));
    assert_eq!(listed.get("anyOf"), None);
    assert!(takes(&listed, "1") && !takes(&listed, "[]"), "{listed}");
}

#[test]
fn listing_ends_however_references_multiply() {
    let twice = json!({ "anyOf": [{ "$ref": "#" }, { "$ref": "#" }], "properties": { "a": {} } });
    assert_eq!(for_model(twice), json!({ "type": "object", "properties": { "a": {} } }));
}

#[test]
fn other_schemas_lose_only_hidden_characters_and_provided_arguments() {
    let nested = with_argument(json!({ "oneOf": [{ "type": "string" }, { "type": "integer" }] }));
    assert_eq!(for_model(nested.clone()), nested);
    let schema =
        json!({ "properties": { "a": { "title": "A\u{200b}" }, "b": {} }, "required": ["a", "b"] });
    assert_eq!(
        for_model(without(schema, &["b".into()])),
        json!({ "properties": { "a": { "title": "A" } }, "required": ["a"] })
    );
}
