//! An oracle for JSON that shares no code with `mcp-proto`.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};

/// Why [`unambiguous`] gave no value.
#[derive(Debug, PartialEq, Eq)]
pub enum Unreadable {
    /// An object names a key twice, or has one that `serde_json::Value` reads in its own way.
    AmbiguousKey,
    /// It is not JSON, or has a number beyond `f64`, a lone surrogate or over 128 levels.
    Other,
}

/// The value of `json`, if every reader would agree on it.
pub fn unambiguous(json: &[u8]) -> Result<Value, Unreadable> {
    match serde_json::from_slice::<Strict>(json) {
        Ok(Strict(value)) => Ok(value),
        Err(error) if error.is_data() => Err(Unreadable::AmbiguousKey),
        Err(_) => Err(Unreadable::Other),
    }
}

/// How deeply lists and objects nest in `value`.
pub fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

struct Strict(Value);

impl<'de> Deserialize<'de> for Strict {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Builder).map(Self)
    }
}

struct Builder;

macro_rules! scalars {
    ($($visit:ident: $kind:ty),*) => {
        $(fn $visit<E>(self, value: $kind) -> Result<Value, E> { Ok(value.into()) })*
    };
}

impl<'de> Visitor<'de> for Builder {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let items = std::iter::from_fn(|| list.next_element().transpose());
        items.map(|item| item.map(|Strict(value)| value)).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some((key, Strict(value))) = object.next_entry::<String, _>()? {
            if key.starts_with("$serde_json::private::") || members.insert(key, value).is_some() {
                return Err(A::Error::custom("ambiguous key"));
            }
        }
        Ok(members.into())
    }
}
