//! Statements, their parameters and their results.

use connector_model::ports::StoreError;
use jiff::Timestamp;

use crate::{Result, error::damaged};

/// A parameter or a field.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Value {
    Null,
    Integer(i64),
    Text(String),
    Bytes(Vec<u8>),
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Integer(number)
    }
}

impl From<usize> for Value {
    fn from(number: usize) -> Self {
        Self::Integer(number.try_into().unwrap_or(i64::MAX))
    }
}

impl From<Timestamp> for Value {
    fn from(time: Timestamp) -> Self {
        Self::Integer(time.as_microsecond())
    }
}

impl<T: AsRef<str> + ?Sized> From<&T> for Value {
    fn from(text: &T) -> Self {
        Self::Text(text.as_ref().to_owned())
    }
}

impl From<Vec<u8>> for Value {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Bytes(bytes)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// A statement with a `?` for each parameter. Its text never holds anyone's data.
pub(crate) struct Sql {
    pub(crate) text: String,
    pub(crate) values: Vec<Value>,
}

/// Makes a list of [`Value`]s.
macro_rules! values {
    ($($value:expr),* $(,)?) => { vec![$(Into::<$crate::db::Value>::into($value)),*] };
}
pub(crate) use values;

/// Makes a [`Sql`] from its text and parameters.
macro_rules! sql {
    ($text:expr $(, $value:expr)* $(,)?) => {
        $crate::db::Sql { text: $text.into(), values: $crate::db::values![$($value),*] }
    };
}
pub(crate) use sql;

impl Sql {
    /// This followed by `more`.
    pub(crate) fn then(mut self, more: Sql) -> Self {
        self.text.push(' ');
        self.text.push_str(&more.text);
        self.values.extend(more.values);
        self
    }

    /// Adds `AND condition` if there is a value for its parameter.
    pub(crate) fn and(self, condition: &str, value: Option<impl Into<Value>>) -> Self {
        match value {
            Some(value) => self.then(sql!(format!("AND {condition}"), value)),
            None => self,
        }
    }

    /// `(?, ?, …)`. With no values it is a list that holds nothing.
    pub(crate) fn list(values: impl IntoIterator<Item: Into<Value>>) -> Self {
        let values: Vec<Value> = values.into_iter().map(Into::into).collect();
        let marks =
            if values.is_empty() { "NULL".into() } else { vec!["?"; values.len()].join(",") };
        Self { text: format!("({marks})"), values }
    }

    /// A list for `IN`, with items repeated up to a power of two so that few statements are prepared.
    pub(crate) fn padded_list(values: impl IntoIterator<Item: Into<Value>>) -> Self {
        let values: Vec<Value> = values.into_iter().map(Into::into).collect();
        Self::list(values.iter().cycle().take(values.len().next_power_of_two()).cloned())
    }
}

/// One row of a result, read from left to right.
#[derive(Clone)]
pub(crate) struct Fields(pub(crate) std::vec::IntoIter<Value>);

impl Fields {
    /// The next field, which stays to be taken.
    pub(crate) fn peek<T: Field>(&self) -> Result<T> {
        self.0.as_slice().first().cloned().and_then(T::read).ok_or_else(wrong_type)
    }

    pub(crate) fn take<T: Field>(&mut self) -> Result<T> {
        self.0.next().and_then(T::read).ok_or_else(wrong_type)
    }
}

fn wrong_type() -> StoreError {
    damaged("a column holds a value of the wrong type")
}

/// What a field can be read as.
pub(crate) trait Field: Sized {
    fn read(value: Value) -> Option<Self>;
}

impl Field for i64 {
    fn read(value: Value) -> Option<Self> {
        if let Value::Integer(number) = value { Some(number) } else { None }
    }
}

impl Field for u64 {
    fn read(value: Value) -> Option<Self> {
        i64::read(value)?.try_into().ok()
    }
}

impl Field for Timestamp {
    fn read(value: Value) -> Option<Self> {
        time(i64::read(value)?).ok()
    }
}

/// The time that a column holds as microseconds.
pub(crate) fn time(micros: i64) -> Result<Timestamp> {
    Timestamp::from_duration(jiff::SignedDuration::from_micros(micros)).map_err(damaged)
}

impl Field for std::sync::Arc<str> {
    fn read(value: Value) -> Option<Self> {
        String::read(value).map(Into::into)
    }
}

impl Field for String {
    fn read(value: Value) -> Option<Self> {
        if let Value::Text(text) = value { Some(text) } else { None }
    }
}

impl Field for Vec<u8> {
    fn read(value: Value) -> Option<Self> {
        if let Value::Bytes(bytes) = value { Some(bytes) } else { None }
    }
}

impl<T: Field> Field for Option<T> {
    fn read(value: Value) -> Option<Self> {
        if value == Value::Null { Some(None) } else { T::read(value).map(Some) }
    }
}
