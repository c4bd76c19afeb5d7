//! API keys.

use std::collections::BTreeMap;

use jiff::Timestamp;
use mcp_proto::Attribute;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Role, Secret};

/// A key to issue.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewKey {
    /// What it is for. The ledger shows this.
    pub name: String,
    /// Its role.
    pub role: Role,
    /// The user that it stands for.
    #[serde(default)]
    pub user: Option<String>,
    /// That user's attributes, for expressions.
    #[serde(default)]
    pub attributes: BTreeMap<String, Attribute>,
    /// Whether it may name the user of each request in `eve-forwarded-principal`.
    #[serde(default)]
    pub forwarder: bool,
}

impl NewKey {
    /// A key that stands for no user.
    pub fn new(name: impl Into<String>, role: Role) -> Self {
        Self { name: name.into(), role, user: None, attributes: BTreeMap::new(), forwarder: false }
    }
}

/// A key, without its secret.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KeyView {
    /// What it is revoked by.
    pub id: String,
    /// What it is for.
    pub name: String,
    /// Its role.
    pub role: Role,
    /// The user that it stands for.
    pub user: Option<String>,
    /// Whether it may name the user of each request.
    pub forwarder: bool,
    /// The users on whose rights it was issued. Unless it is an agent's, it ends with those rights.
    pub issued_by: Vec<String>,
    /// When it was issued.
    #[schemars(with = "String")]
    pub created_at: Timestamp,
}

/// A new key.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct IssuedKey {
    /// The secret. It is shown this once.
    pub key: Secret,
    /// The rest.
    #[serde(flatten)]
    pub view: KeyView,
}
