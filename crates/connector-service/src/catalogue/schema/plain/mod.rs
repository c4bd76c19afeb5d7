//! Letting small arguments that plainly fit skip the validator.
//!
//! A compiled validator is dozens of allocations, too many to keep in the cache, or in memory, for
//! every tool of a large service. These rules are about a hundred bytes. They can only say yes:
//! whatever they do not know or do not pass goes to the validator, which alone refuses.

use mcp_proto::{Arguments, Json, header};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use smallvec::SmallVec;

use super::meter::steps_to_read_all;

/// The work is at most the product of these two, so it needs no meter.
const MAX_RULE_BYTES: usize = 2 << 10;
const MAX_ARGUMENT_STEPS: usize = 256;
/// From here on, floats skip integers.
const MAX_EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// Keywords that ask nothing of a value. The validator is set to check no `format`.
const NOTES: [&str; 11] = [
    "$comment",
    "$defs",
    "$schema",
    "default",
    "definitions",
    "deprecated",
    "description",
    "examples",
    "format",
    "title",
    header::ANNOTATION,
];

pub(in crate::catalogue) struct PlainRules(SmallVec<[u8; 128]>);

/// Encoded [`Rule`]s that must all hold.
type Rules<'a> = &'a [u8];

#[derive(Serialize, Deserialize)]
enum Rule<'a> {
    Never,
    Is(Kind),
    Equals(&'a str),
    /// Encoded [`Rules`], of which one must hold.
    Either(&'a [u8]),
    /// Like the rest below, it holds for a value of another kind.
    AtLeast(Kind, f64),
    AtMost(Kind, f64),
    Has(&'a str),
    Items(Rules<'a>),
    Members {
        /// Encoded pairs of a name and its [`Rules`].
        named: &'a [u8],
        others: Rules<'a>,
    },
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Null,
    Boolean,
    Integer,
    Number,
    String,
    Array,
    Object,
}

impl PlainRules {
    pub(in crate::catalogue) fn new(schema: &Value) -> Self {
        Self(SmallVec::from_slice(&rules_of(schema)))
    }

    /// True only if the validator would find no fault.
    pub(in crate::catalogue) fn pass(&self, arguments: &Arguments) -> bool {
        let members = arguments.members();
        steps_to_read_all(members) <= MAX_ARGUMENT_STEPS && hold(&self.0, Part::Object(members))
    }
}

fn rules_of(schema: &Value) -> Vec<u8> {
    let rules = match schema {
        Value::Bool(true) => Some(Vec::new()),
        Value::Object(keywords) => (keywords.iter())
            .filter(|(keyword, _)| !NOTES.contains(&keyword.as_str()))
            .map(|(keyword, value)| rule_of(keyword, value, keywords))
            .collect::<Option<Vec<_>>>()
            .map(|rules| rules.concat()),
        _ => None,
    };
    rules.filter(|rules| rules.len() <= MAX_RULE_BYTES).unwrap_or_else(|| encode(Rule::Never))
}

/// None for a keyword that only the validator knows.
fn rule_of(keyword: &str, value: &Value, siblings: &Map<String, Value>) -> Option<Vec<u8>> {
    let either = |branches: Vec<Vec<u8>>| {
        encode(Rule::Either(&branches.iter().flat_map(encode).collect::<Vec<_>>()))
    };
    let is = |name| Some(encode(Rule::Is(Kind::deserialize(name).ok()?)));
    let equals = |text: &Value| Some(encode(Rule::Equals(text.as_str()?)));
    let bound = value.as_f64();
    Some(match (keyword, value) {
        ("type", Value::String(_)) => is(value)?,
        ("type", Value::Array(names)) => either(names.iter().filter_map(is).collect()),
        ("const", _) => equals(value)?,
        ("enum", Value::Array(choices)) => either(choices.iter().filter_map(equals).collect()),
        ("anyOf", Value::Array(branches)) => either(branches.iter().map(rules_of).collect()),
        ("minimum", _) => encode(Rule::AtLeast(Kind::Number, bound?)),
        ("maximum", _) => encode(Rule::AtMost(Kind::Number, bound?)),
        ("exclusiveMinimum", _) => encode(Rule::AtLeast(Kind::Number, bound?.next_up())),
        ("exclusiveMaximum", _) => encode(Rule::AtMost(Kind::Number, bound?.next_down())),
        ("minLength", _) => encode(Rule::AtLeast(Kind::String, bound?)),
        ("maxLength", _) => encode(Rule::AtMost(Kind::String, bound?)),
        ("minItems", _) => encode(Rule::AtLeast(Kind::Array, bound?)),
        ("maxItems", _) => encode(Rule::AtMost(Kind::Array, bound?)),
        ("items", _) => encode(Rule::Items(&rules_of(value))),
        ("required", Value::Array(names)) => names
            .iter()
            .filter_map(Value::as_str)
            .flat_map(|name| encode(Rule::Has(name)))
            .collect(),
        ("properties", Value::Object(properties)) => {
            let named = properties.iter().flat_map(|(name, of)| encode((name, rules_of(of))));
            let others = siblings.get("additionalProperties").map(rules_of).unwrap_or_default();
            encode(Rule::Members { named: &named.collect::<Vec<_>>(), others: &others })
        }
        ("additionalProperties", _) if siblings.contains_key("properties") => Vec::new(),
        ("additionalProperties", _) => {
            encode(Rule::Members { named: &[], others: &rules_of(value) })
        }
        _ => return None,
    })
}

#[derive(Clone, Copy)]
enum Part<'a> {
    Object(&'a [(String, Json)]),
    Other(&'a Json),
}

impl<'a> From<&'a Json> for Part<'a> {
    fn from(value: &'a Json) -> Self {
        if let Json::Object(members) = value { Self::Object(members) } else { Self::Other(value) }
    }
}

impl Part<'_> {
    fn is(self, kind: Kind) -> bool {
        match self {
            Self::Other(Json::Null) => kind == Kind::Null,
            Self::Other(Json::Bool(_)) => kind == Kind::Boolean,
            Self::Other(Json::Number(text)) => {
                // Dialects differ on whether 1.0 and -0 are integers.
                let is_integer = || text.parse::<i64>().is_ok() && &**text != "-0";
                kind == Kind::Number || (kind == Kind::Integer && is_integer())
            }
            Self::Other(Json::String(_)) => kind == Kind::String,
            Self::Other(Json::Array(_)) => kind == Kind::Array,
            Self::Object(_) | Self::Other(Json::Object(_)) => kind == Kind::Object,
        }
    }

    /// What a bound applies to; none if a float cannot hold it.
    fn size(self) -> Option<f64> {
        match self {
            Self::Other(Json::String(text)) => Some(text.chars().count() as f64),
            Self::Other(Json::Array(items)) => Some(items.len() as f64),
            Self::Other(number) => number.to_value().as_f64().filter(|it| it.abs() < MAX_EXACT),
            Self::Object(_) => None,
        }
    }
}

fn hold(rules: Rules<'_>, part: Part<'_>) -> bool {
    decode(rules).all(|rule| match (rule, part) {
        (Rule::Never, _) => false,
        (Rule::Is(kind), _) => part.is(kind),
        (Rule::Equals(wanted), _) => matches!(part, Part::Other(Json::String(it)) if it == wanted),
        (Rule::AtLeast(kind, least), _) => {
            !part.is(kind) || part.size().is_some_and(|size| size >= least)
        }
        (Rule::AtMost(kind, most), _) => {
            !part.is(kind) || part.size().is_some_and(|size| size <= most)
        }
        (Rule::Either(branches), _) => decode(branches).any(|rules| hold(rules, part)),
        (Rule::Items(rules), Part::Other(Json::Array(items))) => {
            items.iter().all(|item| hold(rules, item.into()))
        }
        (Rule::Has(wanted), Part::Object(members)) => {
            members.iter().any(|(name, _)| name == wanted)
        }
        (Rule::Members { named, others }, Part::Object(members)) => {
            members.iter().all(|(name, value)| {
                let own = decode::<(&[u8], _)>(named).find(|(known, _)| *known == name.as_bytes());
                hold(own.map_or(others, |(_, rules)| rules), value.into())
            })
        }
        (Rule::Items(_) | Rule::Has(_) | Rule::Members { .. }, _) => true,
    })
}

fn encode(item: impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(&item).expect("plain data serialises")
}

fn decode<'a, T: Deserialize<'a>>(mut bytes: &'a [u8]) -> impl Iterator<Item = T> {
    std::iter::from_fn(move || {
        bytes.first()?;
        let item;
        (item, bytes) = postcard::take_from_bytes(bytes).expect("it was encoded as that");
        Some(item)
    })
}

#[cfg(test)]
mod tests;
