//! The wire types, through their public interface.
#![expect(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod headers;
mod json;
mod principal;
mod raw;
mod redact;
mod repair;
mod rpc;
mod text;
mod tools;
mod uris;

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::Value;

fn seeded() -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

/// Any JSON whose object keys match `key`.
fn any_json(key: &'static str) -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        r#"object|#/a|[\]\[{}",:\\ \né世😀]{0,6}"#.prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 32, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((key, inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}
