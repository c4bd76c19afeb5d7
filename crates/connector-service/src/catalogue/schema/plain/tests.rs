use std::{cell::Cell, fmt::Display};

use proptest::{
    collection::{btree_map, vec},
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed, TestRunner},
};
use serde_json::json;

use super::{super::Checker, *};

const NAMES: &[&str] = &["a", "é", "properties"];
const TYPES: &[&str] =
    &["null", "boolean", "integer", "number", "string", "array", "object", "int"];
const DIALECTS: &[&str] = &[
    "http://json-schema.org/draft-04/schema#",
    "http://json-schema.org/draft-06/schema#",
    "http://json-schema.org/draft-07/schema#",
    "https://json-schema.org/draft/2019-09/schema",
    "https://json-schema.org/draft/2020-12/schema",
    "https://example.com/unknown",
];
const BOUNDS: &[&str] = &[
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "multipleOf",
    "minProperties",
];
const NUMBERS: &[&str] = &[
    "-1",
    "-0",
    "0",
    "1e-400",
    "0.1",
    "1",
    "1.0",
    "1e0",
    "2",
    "9007199254740991",
    "9007199254740992",
    "9007199254740993",
    "-9007199254740993",
    "18446744073709551615",
];
const OTHERS: &[&str] =
    &["null", "true", r#""""#, r#""a""#, r#""é""#, r#""😀""#, r#""ab""#, r#""1""#];

fn scalar() -> impl Strategy<Value = String> {
    prop_oneof![select(NUMBERS), select(OTHERS)].prop_map(String::from)
}

fn object_of(values: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    btree_map(select(NAMES), values, 0..3).prop_map(|members| {
        let members = members.iter().map(|(name, value)| format!("{name:?}:{value}"));
        format!("{{{}}}", members.collect::<Vec<_>>().join(","))
    })
}

/// As text, which keeps the spelling of numbers.
fn value() -> impl Strategy<Value = String> {
    scalar().prop_recursive(2, 6, 2, |inner| {
        let list = vec(inner.clone(), 0..3).prop_map(|items| format!("[{}]", items.join(",")));
        prop_oneof![list, object_of(inner)]
    })
}

/// Faulty ones too.
fn schema() -> impl Strategy<Value = Value> {
    let parsed = || scalar().prop_map(|text| serde_json::from_str::<Value>(&text).unwrap());
    let flat = prop_oneof![
        2 => select(TYPES).prop_map(|name| ("type", json!(name))),
        1 => vec(select(TYPES), 0..3).prop_map(|names| ("type", json!(names))),
        6 => (select(BOUNDS), parsed()),
        1 => (select(&["const", "pattern", "required", "properties"][..]), parsed()),
        1 => (select(&NOTES[..]), prop_oneof![parsed(), Just(json!("date"))]),
        1 => vec(parsed(), 0..4).prop_map(|choices| ("enum", json!(choices))),
        1 => vec(select(NAMES), 0..3).prop_map(|names| ("required", json!(names))),
    ]
    .boxed();
    let leaf = prop_oneof![1 => any::<bool>().prop_map(Value::from), 6 => keywords(flat.clone())];
    leaf.prop_recursive(2, 8, 3, move |inner| {
        let singles = &["items", "additionalProperties", "not", "propertyNames"][..];
        let lists = &["anyOf", "anyOf", "oneOf", "items", "prefixItems"][..];
        let maps = &["properties", "properties", "patternProperties"][..];
        keywords(prop_oneof![
            flat.clone(),
            (select(singles), inner.clone()),
            (select(lists), vec(inner.clone(), 0..3).prop_map(Value::from)),
            (select(maps), btree_map(select(NAMES), inner, 0..3).prop_map(|named| json!(named))),
        ])
    })
}

fn keywords(each: impl Strategy<Value = (&'static str, Value)>) -> impl Strategy<Value = Value> {
    vec(each, 1..4).prop_map(Value::from_iter)
}

/// Holds the rules of a property to the validator, and counts the values that pass.
fn passing(dialect: &str, of: &Value, values: &[impl Display]) -> usize {
    let schema = json!({ "$schema": dialect, "properties": { "it": of } });
    let rules = PlainRules::new(&schema);
    // A build sets aside a tool whose schema is past repair, so nothing is checked against it.
    let Ok(checker) = Checker::new(schema) else { return 0 };
    let parsed = values.iter().map(|it| Arguments::parse(&format!(r#"{{"it":{it}}}"#)).unwrap());
    let agree = |given: &Arguments| {
        let mut checked = given.clone();
        assert_eq!((checker.check(&mut checked), &checked), (None, given), "{dialect} {of}");
    };
    parsed.filter(|arguments| rules.pass(arguments)).inspect(agree).count()
}

#[test]
fn what_passes_any_schema_the_validator_accepts_unchanged() {
    let passed = Cell::new(0);
    let seeded = Config { rng_seed: RngSeed::Fixed(1), ..Config::with_cases(1_500) };
    let mut runner = TestRunner::new(Config { failure_persistence: None, ..seeded });
    let cases = (select(DIALECTS), schema(), vec(value(), 40));
    let outcome = runner.run(&cases, |(dialect, of, values)| {
        passed.update(|count| count + passing(dialect, &of, &values));
        Ok(())
    });
    outcome.unwrap();
    assert!(passed.get() > 10_000, "{passed:?}");
}

#[test]
fn what_passes_at_the_edge_of_a_bound_the_validator_accepts() {
    let (values, mut passed) = ([NUMBERS, OTHERS, &["[]", "[1]", "[1,1]"]].concat(), 0);
    for dialect in [DIALECTS[0], DIALECTS[4]] {
        for keyword in BOUNDS {
            for bound in NUMBERS.iter().map(|text| serde_json::from_str::<Value>(text).unwrap()) {
                passed += passing(dialect, &json!({ *keyword: bound }), &values);
            }
        }
        passed += passing(dialect, &json!({ "type": "integer" }), &values);
    }
    assert!(passed > 3_000, "{passed}");
}

#[test]
fn usual_arguments_pass_unless_they_meet_an_unusual_keyword_or_are_large() {
    let rules = PlainRules::new(&json!({
        "type": "object",
        "properties": {
            "query": { "type": "string", "description": "Words.", "minLength": 1 },
            "limit": { "anyOf": [{ "type": "integer", "exclusiveMinimum": 0 }, { "type": "null" }] },
            "fields": { "type": "array", "items": { "enum": ["id", "total"] }, "maxItems": 2 },
            "id": { "type": "string", "pattern": "^a" },
            "zone": { "enum": Value::from_iter((0..1_000).map(|n| n.to_string())) },
        },
        "required": ["query"],
        "additionalProperties": false,
    }));
    for (arguments, passes) in [
        (json!({ "query": "a", "limit": 1, "fields": ["total", "id"] }), true),
        (json!({ "query": "a", "limit": null }), true),
        (json!({ "query": "a", "limit": 0 }), false),
        (json!({ "query": "a", "other": 0 }), false),
        (json!({ "limit": 1 }), false),
        (json!({ "query": "a", "id": "a" }), false),
        (json!({ "query": "a", "zone": "1" }), false),
        (json!({ "query": "a".repeat(5_000) }), false),
    ] {
        let parsed = Arguments::parse(&arguments.to_string()).unwrap();
        assert_eq!(rules.pass(&parsed), passes, "{arguments}");
    }
}
