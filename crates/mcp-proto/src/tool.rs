//! Tool definitions.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Digest, Json, json::KeyOrder};

/// A tool as its server defines it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tool {
    /// The name that the server knows it by.
    pub name: String,
    /// A name for people.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// What it does; empty if the server did not say.
    #[serde(default)]
    pub description: String,
    /// The JSON Schema of its arguments.
    pub input_schema: Value,
    /// The JSON Schema of its structured result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Value>,
    /// What the server claims about its effects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub annotations: Option<ToolAnnotations>,
}

impl Tool {
    /// Changes whenever the definition does, key order aside.
    pub fn fingerprint(&self) -> Digest {
        let mut canonical = Vec::new();
        Json::from(&serde_json::json!(self)).write(KeyOrder::Sorted, &mut canonical);
        Digest::of([canonical])
    }
}

/// A server's hints about a tool. They are claims, not guarantees.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ToolAnnotations {
    /// A name for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// It changes nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_only_hint: Option<bool>,
    /// It may destroy data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destructive_hint: Option<bool>,
    /// Repeating it has no further effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotent_hint: Option<bool>,
    /// It reaches systems beyond the server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub open_world_hint: Option<bool>,
}

/// Everything that a server lists.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ToolList {
    /// The usable tools, with distinct names, in the server's order.
    pub tools: Vec<Tool>,
    /// The definitions that could not be used.
    pub set_aside: Vec<SetAside>,
}

/// A listed tool that cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct SetAside {
    /// Its name, or its position in the list if it has none.
    pub name: String,
    /// What is wrong with it.
    pub reason: String,
}
