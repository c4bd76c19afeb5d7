//! Tool definitions.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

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
    /// The rest of the definition, which is for clients: `_meta`, `icons`, `execution`, and under
    /// `annotations` those that the protocol does not define.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub extra: Map<String, Value>,
}

impl Tool {
    /// Changes whenever the definition does, key order and [`Tool::extra`] aside.
    pub fn fingerprint(&self) -> Digest {
        let mut definition = serde_json::json!(self);
        definition.as_object_mut().map(|members| members.remove("extra"));
        canonical_digest(&definition)
    }

    /// Like the fingerprint, but it covers [`Tool::extra`] too.
    pub fn whole_fingerprint(&self) -> Digest {
        canonical_digest(&serde_json::json!(self))
    }

    /// The definition as `tools/list` has it.
    pub fn into_definition(mut self) -> Map<String, Value> {
        let mut definition = std::mem::take(&mut self.extra);
        let Value::Object(known) = serde_json::json!(self) else { return definition };
        for (key, value) in known.into_iter().filter(|(_, value)| value != "") {
            match (definition.get_mut(&key), value) {
                (Some(Value::Object(others)), Value::Object(hints)) => others.extend(hints),
                (_, value) => drop(definition.insert(key, value)),
            }
        }
        definition
    }

    /// False for a tool that is only for an MCP App's view to call.
    pub fn is_for_model(&self) -> bool {
        let visibility =
            self.extra.get("_meta").and_then(|meta| meta["ui"]["visibility"].as_array());
        visibility.is_none_or(|to| to.iter().any(|who| who == "model"))
    }
}

fn canonical_digest(value: &Value) -> Digest {
    let mut canonical = Vec::new();
    Json::from(value).write(KeyOrder::Sorted, &mut canonical);
    Digest::of([canonical])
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
