//! The validator is given a schema that was written anew. It must mean what the server's does.

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};
use tool_schema::{Checker, SchemaError};

use super::{check, takes, to, with_argument};

const DRAFT_4: &str = "http://json-schema.org/draft-04/schema#";
const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";
const DRAFT_2019: &str = "https://json-schema.org/draft/2019-09/schema";
const DRAFT_2020: &str = "https://json-schema.org/draft/2020-12/schema";

#[test]
fn every_kind_of_reference_is_followed() {
    let reference = |target: &str| json!({ "$ref": target });
    for (dialect, a, target) in [
        (DRAFT_2020, reference("#/$defs/a~1b%20c"), json!({})),
        (DRAFT_2020, reference("#n"), json!({ "$anchor": "n" })),
        (DRAFT_2020, reference("T0"), json!({ "$id": "T0" })),
        (DRAFT_2020, reference("urn:t#n"), json!({ "$id": "urn:t", "$anchor": "n" })),
        (DRAFT_2020, json!({ "$dynamicRef": "#n" }), json!({ "$dynamicAnchor": "n" })),
        (DRAFT_7, reference("#n"), json!({ "$id": "#n" })),
        (DRAFT_4, reference("#n"), json!({ "id": "#n" })),
    ] {
        let mut schema =
            json!({ "$schema": dialect, "properties": { "a": a }, "$defs": { "a/b c": target } });
        schema["$defs"]["a/b c"]["type"] = "integer".into();
        assert!(takes(&schema, "1") && !takes(&schema, "[]"), "{schema}");
    }
    let mut recursive = with_argument(json!({ "$recursiveRef": "#" }));
    recursive["$schema"] = DRAFT_2019.into();
    assert!(takes(&recursive, r#"{"a":{}}"#) && !takes(&recursive, r#"{"a":1}"#));
}

#[test]
fn a_pointer_counts_from_the_nearest_id() {
    let inner =
        json!({ "$id": "inner", "items": to("t"), "$defs": { "t": { "type": "integer" } } });
    let schema = json!({ "properties": { "a": inner }, "$defs": { "t": { "type": "array" } } });
    assert!(takes(&schema, "[1]") && !takes(&schema, "[[]]"));
}

/// No text here spells another value and there is no `null`, so nothing is converted.
fn value() -> impl Strategy<Value = Value> {
    let leaf = prop::sample::select(vec![json!(0), json!(2), json!("x"), json!("yy"), json!(true)]);
    leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::btree_map("[abc]", inner, 0..3).prop_map(Value::from_iter),
        ]
    })
}

fn schema() -> impl Strategy<Value = Value> {
    let leaf = prop::sample::select(vec![
        json!({}),
        json!({ "type": "integer" }),
        json!({ "type": ["object", "string"] }),
        json!({ "enum": [0, "x", []] }),
        json!({ "minimum": 1, "maxLength": 1, "minItems": 1 }),
        json!({ "pattern": "^y", "uniqueItems": true, "required": ["a"] }),
        json!({ "additionalProperties": false }),
        json!({ "dependencies": { "a": ["b"] } }),
        json!({ "$ref": "#/definitions/shared" }),
        json!({ "$ref": "#/properties/a" }),
    ]);
    leaf.prop_recursive(3, 16, 3, |inner| {
        let keyword = (0..15, inner.clone(), inner).prop_map(|(which, x, y)| match which {
            0 => json!({ "allOf": [x, y] }),
            1 => json!({ "anyOf": [x, y] }),
            2 => json!({ "oneOf": [x, y] }),
            3 => json!({ "not": x }),
            4 => json!({ "if": x, "then": y }),
            5 => json!({ "if": x, "else": y }),
            6 => json!({ "properties": { "a": x }, "additionalProperties": y }),
            7 => json!({ "patternProperties": { "^b": x }, "propertyNames": y }),
            8 => json!({ "items": x, "contains": y }),
            9 => json!({ "prefixItems": [x], "unevaluatedItems": y }),
            10 => json!({ "properties": { "b": x }, "unevaluatedProperties": y }),
            11 => json!({ "dependentSchemas": { "a": x } }),
            12 => json!({ "dependencies": { "a": x, "b": ["c"] } }),
            13 => json!({ "contains": x, "maxContains": 1 }),
            _ => json!({ "$ref": "#/definitions/shared", "allOf": [x] }),
        });
        let members =
            |parts: Vec<Value>| parts.into_iter().flat_map(|it| it.as_object().unwrap().clone());
        prop::collection::vec(keyword, 1..3).prop_map(move |parts| members(parts).collect())
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn the_verdict_is_that_of_the_schema_as_it_was_written(
        dialect in prop::sample::select(vec![DRAFT_4, DRAFT_7, DRAFT_2019, DRAFT_2020]),
        (a, shared) in (schema(), schema()),
        values in prop::collection::vec(value(), 4),
    ) {
        let definitions = json!({ "shared": { "items": shared, "maxLength": 1 } });
        let schema = json!({ "$schema": dialect, "properties": { "a": a }, "definitions": definitions });
        prop_assume!(Checker::new(schema.clone()).err() != Some(SchemaError::TooManyBranches));
        let original = jsonschema::validator_for(&schema).unwrap();
        for arguments in values.into_iter().map(|value| json!({ "a": value })) {
            let expected = original.is_valid(&arguments).then(|| arguments.to_string());
            prop_assert_eq!(check(&schema, &arguments.to_string()).ok(), expected);
        }
    }
}
