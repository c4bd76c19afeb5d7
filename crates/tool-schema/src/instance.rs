//! Arguments as the validator sees them: in place, with every look at them metered.

use std::{borrow::Cow, slice};

use jsonschema::{
    JsonType,
    json::{self, NodeIdentity, cmp, unique},
};
use mcp_proto::{Arguments, Json, text::clean};
use serde_json::{Number, Value};

use crate::meter::{Meter, Prices, steps_to_read, steps_to_read_all, steps_to_read_value};

/// How much of a string a fault keeps. Only a property's name is ever shown.
const MAX_KEPT_CHARS: usize = 100;

const STEPS_PER_COPY: usize = 8;

type Member = (String, Json);

pub(crate) struct Metered;

/// A part of the arguments, and the meter that pays for reading it.
#[derive(Clone, Copy)]
pub(crate) struct Seen<'a, T> {
    part: T,
    meter: &'a Meter,
}

#[derive(Clone, Copy)]
pub(crate) enum Part<'a> {
    Root(&'a Arguments),
    Value(&'a Json),
    Name(&'a str),
}

impl<'a> Seen<'a, Part<'a>> {
    pub(crate) fn root(arguments: &'a Arguments, meter: &'a Meter) -> Self {
        Self { part: Part::Root(arguments), meter }
    }

    /// See [`Meter::pay_to_match`].
    pub(crate) fn pay_to_match(&self, paths: usize) -> Option<bool> {
        match self.part {
            Part::Name(text) => self.meter.pay_to_match(text, paths),
            Part::Value(Json::String(text)) => self.meter.pay_to_match(text, paths),
            _ => None,
        }
    }

    /// The part, or `null` once the meter has run out.
    fn look(&self) -> Part<'a> {
        if self.meter.spend(1) { self.part } else { Part::Value(&Json::Null) }
    }

    fn copy(&self) -> Value {
        let (steps, value) = match self.look() {
            Part::Root(arguments) => (steps_to_read_all(arguments.members()), arguments.to_value()),
            Part::Value(value) => (steps_to_read_value(value), value.to_value()),
            Part::Name(name) => (steps_to_read(name), name.into()),
        };
        if self.meter.spend(steps * STEPS_PER_COPY) { value } else { Value::Null }
    }
}

impl<'a, T> Seen<'a, T> {
    fn with<U>(&self, part: U) -> Seen<'a, U> {
        Seen { part, meter: self.meter }
    }
}

impl json::Json for Metered {
    type Node<'a> = Seen<'a, Part<'a>>;
    type PreparedKey = String;
    type StringBuffer = ();

    const KEYS_PER_LOOKUP: usize = 2;
    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> String {
        key.to_owned()
    }

    /// The validator takes names through `try_for_each_name_node` instead, which has the meter.
    fn with_string_node<T>((): &mut (), name: &str, f: impl FnOnce(Self::Node<'_>) -> T) -> T {
        f(Seen {
            part: Part::Name(name),
            meter: &Meter::new(usize::MAX, usize::MAX, Prices::default()),
        })
    }
}

impl<'a> json::Node<'a, Metered> for Seen<'a, Part<'a>> {
    type Object = Seen<'a, &'a [Member]>;
    type Array = Seen<'a, &'a [Json]>;
    type Number = Number;

    fn as_object(&self) -> Option<Self::Object> {
        match self.look() {
            Part::Root(arguments) => Some(self.with(arguments.members())),
            Part::Value(Json::Object(members)) => Some(self.with(members.as_slice())),
            _ => None,
        }
    }

    fn as_array(&self) -> Option<Self::Array> {
        let Part::Value(Json::Array(items)) = self.look() else { return None };
        Some(self.with(items.as_slice()))
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        let text = match self.look() {
            Part::Name(name) => name,
            Part::Value(Json::String(text)) => text,
            _ => return None,
        };
        self.meter.spend(steps_to_read(text)).then_some(text.into())
    }

    fn as_number(&self) -> Option<Number> {
        let Part::Value(number @ Json::Number(text)) = self.look() else { return None };
        self.meter.spend(steps_to_read(text)).then(|| number.to_value().as_number().cloned())?
    }

    fn as_boolean(&self) -> Option<bool> {
        let Part::Value(Json::Bool(flag)) = self.look() else { return None };
        Some(*flag)
    }

    fn is_null(&self) -> bool {
        self.json_type() == JsonType::Null
    }

    fn json_type(&self) -> JsonType {
        match self.look() {
            Part::Root(_) | Part::Value(Json::Object(_)) => JsonType::Object,
            Part::Name(_) | Part::Value(Json::String(_)) => JsonType::String,
            Part::Value(Json::Array(_)) => JsonType::Array,
            Part::Value(Json::Number(_)) => JsonType::Number,
            Part::Value(Json::Bool(_)) => JsonType::Boolean,
            Part::Value(Json::Null) => JsonType::Null,
        }
    }

    fn equals_value(&self, expected: &Value) -> bool {
        match expected {
            Value::String(expected) => self.as_string().is_some_and(|text| text == *expected),
            _ => self.json_type() == JsonType::from(expected) && cmp::equal(&self.copy(), expected),
        }
    }

    /// The validator asks for this to describe a fault. A copy for each would multiply the
    /// arguments, and faults are worded without their values.
    fn to_value(&self) -> Cow<'a, Value> {
        self.meter.count_fault();
        Cow::Owned(self.as_string().map_or(Value::Null, |text| clean(&text, MAX_KEPT_CHARS).into()))
    }

    fn identity(&self) -> Option<NodeIdentity> {
        // The validator keeps results by this, so it stays true after the meter has run out.
        let _ = self.look();
        Some(match self.part {
            Part::Root(arguments) => NodeIdentity::tagged(std::ptr::from_ref(arguments).addr(), 0),
            Part::Value(value) => NodeIdentity::tagged(std::ptr::from_ref(value).addr(), 1),
            Part::Name(name) => NodeIdentity::tagged(name.as_ptr().addr(), 2),
        })
    }
}

impl<'a> json::Object<'a, Metered> for Seen<'a, &'a [Member]> {
    type Node = Seen<'a, Part<'a>>;
    type MemberName = &'a str;
    type MembersIter = Seen<'a, slice::Iter<'a, Member>>;

    fn len(&self) -> usize {
        self.part.len()
    }

    fn get(&self, key: &String) -> Option<Self::Node> {
        let mut members = self.meter.spend(1 + self.part.len() / 8).then(|| self.part.iter())?;
        let (_, value) = members.find(|(name, _)| name == key)?;
        self.meter.spend_on_value(0).then(|| self.with(Part::Value(value)))
    }

    fn members(&self) -> Self::MembersIter {
        self.with(self.part.iter())
    }

    fn try_for_each_name_node<B>(
        &self,
        (): &mut (),
        mut f: impl FnMut(<Metered as json::Json>::Node<'_>) -> std::ops::ControlFlow<B>,
    ) -> std::ops::ControlFlow<B> {
        self.members().try_for_each(|(name, _)| f(self.with(Part::Name(name))))
    }
}

impl<'a> Iterator for Seen<'a, slice::Iter<'a, Member>> {
    type Item = (&'a str, Seen<'a, Part<'a>>);

    fn next(&mut self) -> Option<Self::Item> {
        let (name, value) = self.part.next()?;
        self.meter.spend_on_member(name).then(|| (name.as_str(), self.with(Part::Value(value))))
    }
}

impl<'a> json::Array<'a, Metered> for Seen<'a, &'a [Json]> {
    type Node = Seen<'a, Part<'a>>;
    type ElementsIter = Seen<'a, slice::Iter<'a, Json>>;

    fn len(&self) -> usize {
        self.part.len()
    }

    fn elements(&self) -> Self::ElementsIter {
        self.with(self.part.iter())
    }

    fn is_unique(&self) -> bool {
        unique::is_unique(&self.elements().map(|item| item.copy()).collect::<Vec<_>>())
    }
}

impl<'a> Iterator for Seen<'a, slice::Iter<'a, Json>> {
    type Item = Seen<'a, Part<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        let item = self.part.next()?;
        self.meter.spend_on_value(0).then(|| self.with(Part::Value(item)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The validator sees values turn to `null` under it. It must not mind, wherever it is then.
    #[test]
    fn a_meter_may_run_out_at_any_step() {
        let kind = |n| json!({ "properties": { "kind": { "const": n } }, "required": ["kind"] });
        let schema = json!({
            "properties": {
                "list": { "type": "array", "minItems": 9, "items": { "$ref": "#" } },
                "short": { "type": "array", "maxItems": 9, "items": { "type": "number" } },
                "set": { "uniqueItems": true, "contains": { "enum": [[1], 2] }, "unevaluatedItems": false },
            },
            "patternProperties": { "^t": { "pattern": "^x", "minLength": 2 } },
            "propertyNames": { "maxLength": 4 },
            "dependentRequired": { "list": ["other"] },
            "oneOf": [kind(1), kind(2), kind(3)],
            "if": { "not": { "required": ["set"] } },
            "then": { "maxProperties": 1 },
            "unevaluatedProperties": { "multipleOf": 2 },
        });
        let validator = jsonschema::options_for::<Metered>().build(&schema).unwrap();
        let inner = r#"{"kind":2,"text":"y","short":[1,2],"set":[[1],2,2],"n":3}"#;
        let arguments =
            Arguments::parse(&format!(r#"{{"kind":1,"list":[{inner},{inner}]}}"#)).unwrap();
        let faults = |steps| {
            let meter = || Meter::new(steps, usize::MAX, Prices::default());
            let is_valid = meter().run(|meter| validator.is_valid(Seen::root(&arguments, meter)));
            let first =
                meter().run(|meter| validator.validate(Seen::root(&arguments, meter)).is_ok());
            assert!(is_valid != Some(true) && first != Some(true));
            meter().run(|meter| validator.iter_errors(Seen::root(&arguments, meter)).count())
        };
        assert_eq!((0..).find_map(faults), faults(usize::MAX));
    }
}
