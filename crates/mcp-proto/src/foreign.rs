//! Deserialising JSON that others have written.

use serde::{Deserialize, de::Error as _};

use crate::scan;

/// `serde_json::Value` takes an object with such a key for one of its own raw values, and parses
/// the key's string as more JSON, with a fresh limit on depth. That can overflow the stack.
pub const RESERVED_PREFIX: &str = "$serde_json::private::";

/// As `serde_json::from_slice`, but safe for any input whatever `T` holds.
pub fn from_foreign<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, serde_json::Error> {
    if scan::has_key_starting(json, RESERVED_PREFIX) {
        return Err(serde_json::Error::custom(crate::JsonError::ReservedKey));
    }
    serde_json::from_slice(json)
}
