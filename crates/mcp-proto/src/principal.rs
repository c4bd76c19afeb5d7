//! The `eve-forwarded-principal` header.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Deserialize, Deserializer, Serialize, de::Error as _};

use crate::Json;

/// The header that carries a [`Forwarded`].
pub const FORWARDED_PRINCIPAL_HEADER: &str = "eve-forwarded-principal";

/// The longest value of that header.
pub const MAX_FORWARDED_BYTES: usize = 16_384;

/// Someone on whose behalf a call is made.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Principal {
    /// Who it is.
    pub principal_id: String,
    /// What it is, such as `user`.
    pub principal_type: String,
    /// What established that.
    pub authenticator: String,
    /// Whatever else the authenticator knows.
    pub attributes: BTreeMap<String, Attribute>,
    /// The identity provider.
    #[serde(default, deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    pub issuer: Option<String>,
    /// The identity provider's own name for it.
    #[serde(default, deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
}

/// A fact about a [`Principal`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "an attribute must be a string or a list of strings")]
pub enum Attribute {
    /// One value.
    One(String),
    /// Several values.
    Many(Vec<String>),
}

/// The caller, and whoever began the work if that is someone else.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Forwarded {
    /// The caller.
    pub current: Principal,
    /// Who began the work.
    #[serde(default, deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    pub initiator: Option<Principal>,
}

/// Why a forwarded principal cannot be sent or read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ForwardedError {
    /// The encoded value is over [`MAX_FORWARDED_BYTES`].
    #[error("the forwarded principal is {0} bytes encoded; the limit is {MAX_FORWARDED_BYTES}")]
    TooLarge(usize),
    /// The value is not unpadded base64url.
    #[error("the forwarded principal is not unpadded base64url: {0}")]
    Encoding(#[from] base64::DecodeError),
    /// The JSON has the wrong shape.
    #[error("the forwarded principal is malformed: {0}")]
    Shape(#[from] serde_json::Error),
    /// The principal names nobody.
    #[error("the forwarded principal has an empty principalId")]
    Nameless,
}

impl Forwarded {
    /// The header value. An initiator that is the caller is left out.
    pub fn encode(&self) -> Result<String, ForwardedError> {
        let initiator = self.initiator.clone().filter(|initiator| *initiator != self.current);
        let json = serde_json::to_vec(&Self { current: self.current.clone(), initiator })?;
        let encoded = URL_SAFE_NO_PAD.encode(json);
        check_length(encoded.len())?;
        Ok(encoded)
    }

    /// Reads a header value.
    pub fn decode(header: &[u8]) -> Result<Self, ForwardedError> {
        check_length(header.len())?;
        let json = URL_SAFE_NO_PAD.decode(header)?;
        let forwarded: Self = serde_json::from_slice(&json)?;
        // Serde alone lets the last of two attributes win, and reads a list as fields in order.
        let is_object = |json: &Json| matches!(json, Json::Object(_));
        match serde_json::from_slice(&json)? {
            Json::Object(members) if members.iter().all(|(_, member)| is_object(member)) => {}
            _ => return Err(serde_json::Error::custom("expected an object, not a list").into()),
        }
        let is_nameless = |principal: &Principal| principal.principal_id.is_empty();
        if is_nameless(&forwarded.current) || forwarded.initiator.as_ref().is_some_and(is_nameless)
        {
            return Err(ForwardedError::Nameless);
        }
        Ok(forwarded)
    }
}

fn check_length(length: usize) -> Result<(), ForwardedError> {
    if length > MAX_FORWARDED_BYTES { Err(ForwardedError::TooLarge(length)) } else { Ok(()) }
}

fn not_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    field: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}
