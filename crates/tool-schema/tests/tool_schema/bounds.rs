//! A check ends, within its stack, whatever the schema and the arguments are.

use serde_json::{Map, Value, json};
use tool_schema::{
    ArgumentsError, Checker, SchemaError,
    limits::{MAX_CHAIN, MAX_NESTING},
};

use super::{check, takes, to, with_argument};

/// A schema whose argument `a` is `#/$defs/0`.
fn numbered(definitions: impl IntoIterator<Item = Value>) -> Value {
    let definitions: Map<_, _> = (0..).map(|n| n.to_string()).zip(definitions).collect();
    json!({ "properties": { "a": to(0) }, "$defs": definitions })
}

fn nested(levels: usize, leaf: &str) -> String {
    r#"{"a":"#.repeat(levels) + leaf + &"}".repeat(levels)
}

fn list(item: &str, count: usize) -> String {
    format!(r#"{{"a":[{}]}}"#, vec![item; count].join(","))
}

#[test]
fn a_cycle_that_consumes_nothing_is_refused_by_whatever_it_goes_through() {
    for a in [
        json!({ "not": { "$ref": "#/properties/a" } }),
        json!({ "$anchor": "a", "anyOf": [{ "$ref": "#a" }] }),
        json!({ "$id": "a", "if": { "$ref": "a" } }),
        json!({ "$dynamicAnchor": "a", "$dynamicRef": "#a" }),
        json!({ "$id": "a", "dependentSchemas": { "b": { "$recursiveRef": "#" } } }),
    ] {
        assert_eq!(Checker::new(with_argument(a)).err(), Some(SchemaError::TooManyBranches));
    }
}

#[test]
fn a_recursive_schema_with_many_branches_takes_the_deepest_arguments() {
    let branch =
        |n| json!({ "properties": { "kind": { "const": n }, "a": to(0) }, "type": "object" });
    let schema = numbered([json!({ "anyOf": (0..20).map(branch).collect::<Vec<_>>() })]);
    assert!(check(&schema, &nested(63, "{}")).is_ok());
}

#[test]
fn the_deepest_check_fits_in_half_of_a_threads_stack() {
    let links: [fn(Value) -> Value; 6] = [
        |next| json!({ "allOf": [{ "$ref": next["$ref"], "unevaluatedProperties": false }], "minProperties": 0 }),
        |next| json!({ "anyOf": [next, false] }),
        |next| json!({ "oneOf": [next, false], "minProperties": 0 }),
        |next| json!({ "allOf": [next], "unevaluatedProperties": false }),
        |next| json!({ "if": true, "then": next }),
        |next| json!({ "dependentSchemas": { "a": next }, "type": "object" }),
    ];
    let run = move || {
        for (link, length) in links.into_iter().flat_map(|link| [(link, 5), (link, MAX_CHAIN / 4)])
        {
            let end = json!({ "type": "object", "properties": { "a": to(0) } });
            let schema = numbered((1..=length).map(|n| link(to(n))).chain([end]));
            let levels = (MAX_NESTING - 1) / (2 * length + 2);
            let error = check(&schema, &nested(levels, r#""1""#)).unwrap_err();
            assert!(!matches!(error, ArgumentsError::TooDeep { .. }), "{error}");
            let deeper = check(&schema, &nested(levels + 1, "1"));
            assert_eq!(deeper, Err(ArgumentsError::TooDeep { levels }));
        }
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(run).unwrap().join().unwrap();
}

#[test]
fn subschemas_that_never_look_at_the_value_are_paid_for() {
    let choices: Vec<_> = (1..=9_000).map(|n| n == 9_000).collect();
    let schema = with_argument(json!({ "items": { "oneOf": choices } }));
    assert!(check(&schema, &list("1", 100)).is_ok());
    assert!(matches!(check(&schema, &list("1", 50_000)), Err(ArgumentsError::TooCostly { .. })));
}

#[test]
fn a_check_that_ran_out_accepts_nothing_that_it_has_not_seen() {
    let choices: Vec<_> = (0..3_000).map(|n| json!({ "minimum": n, "maximum": n })).collect();
    let schema = with_argument(json!({ "items": { "anyOf": choices } }));
    assert!(!takes(&schema, &format!("[{}-1]", "2999,".repeat(2_000))));
}

#[test]
fn faults_that_would_fill_the_memory_are_not_gathered() {
    let names: Vec<_> = (0..20_000).map(|n| format!("name{n}")).collect();
    let unlisted = Err(ArgumentsError::Mismatch { faults: Vec::new() });
    // Each fault copies the list, or else the key.
    let copies = numbered([json!({ "anyOf": vec![to(1); 4_000] }), json!({ "enum": names })]);
    assert_eq!(check(&copies, r#"{"a":"no"}"#), unlisted);
    let missing = json!({ "additionalProperties": { "required": names } });
    assert_eq!(check(&missing, &format!(r#"{{"{}":{{}}}}"#, "k".repeat(1 << 20))), unlisted);
}
