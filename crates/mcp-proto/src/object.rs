//! One level of a JSON object, read without copying its values.

use std::borrow::Cow;

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::{Value, value::RawValue};

use crate::{MAX_DETAIL_VALUES, values_at_most};

/// A JSON object's members, as slices of the text that it was read from.
#[derive(Debug, Clone, Default)]
pub struct Object<'a> {
    /// Keys keep their quotes and escapes, which tells where the object lies in its source.
    members: Vec<(&'a RawValue, &'a RawValue)>,
}

impl<'a> Object<'a> {
    /// The text of a member. `null` counts as absent.
    pub fn raw(&self, key: &str) -> Option<&'a RawValue> {
        let (_, value) = self.members.iter().rfind(|(name, _)| unquote(name) == key)?;
        Some(*value).filter(|value| value.get() != "null")
    }

    /// A member, if it is there and is a `T`.
    pub fn get<T: Deserialize<'a>>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.raw(key)?.get()).ok()
    }

    /// A member, if it is there and is a string.
    pub fn text(&self, key: &str) -> Option<Cow<'a, str>> {
        self.raw(key).filter(|value| value.get().starts_with('"')).map(unquote)
    }

    /// A copy to keep, without the members that `serde_json` cannot hold. It is empty if they
    /// have more than [`MAX_DETAIL_VALUES`] values.
    pub fn to_value(&self) -> Value {
        let values = self.members.iter().map(|(_, raw)| 1 + values_at_most(raw.get().as_bytes()));
        if values.sum::<usize>() > MAX_DETAIL_VALUES {
            return Value::Object(Default::default());
        }
        let member = |(key, value): &(&RawValue, &RawValue)| {
            Some((unquote(key).into_owned(), serde_json::from_str(value.get()).ok()?))
        };
        Value::Object(self.members.iter().filter_map(member).collect())
    }

    /// A key that appears more than once.
    pub fn duplicate_key(&self) -> Option<String> {
        let mut keys: Vec<_> = self.members.iter().map(|(key, _)| unquote(key)).collect();
        keys.sort_unstable();
        keys.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0].to_string())
    }

    /// Where the object lies in `source`, which it was read from; `None` if it is empty.
    pub(crate) fn span(&self, source: &str) -> Option<std::ops::RangeInclusive<usize>> {
        let offset = |part: &str| part.as_ptr().addr() - source.as_ptr().addr();
        let (first, last) = (self.members.first()?.0.get(), self.members.last()?.1.get());
        let end = offset(last) + last.len();
        Some(source[..offset(first)].rfind('{')?..=end + source[end..].find('}')?)
    }
}

/// The value of a JSON string. One that is no valid Unicode stays in its escaped form.
pub(crate) fn unquote(string: &RawValue) -> Cow<'_, str> {
    let quoted = string.get();
    let inner = &quoted[1..quoted.len() - 1];
    if inner.contains('\\') {
        serde_json::from_str(quoted).map_or(Cow::Borrowed(inner), Cow::Owned)
    } else {
        Cow::Borrowed(inner)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Object<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Members)
    }
}

struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Object<'de>;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Object::default())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let members = std::iter::from_fn(|| map.next_entry().transpose());
        Ok(Object { members: members.collect::<Result<_, _>>()? })
    }
}
