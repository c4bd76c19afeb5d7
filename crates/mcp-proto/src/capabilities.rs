//! What a server says that it offers.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{List, Query, Topic};

/// The name of the extension MCP Apps, in which a tool's result is shown by a `ui://` resource.
pub const APPS_EXTENSION: &str = "io.modelcontextprotocol/ui";

/// The features that a server declares.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Capabilities {
    /// Tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Feature>,
    /// Resources and their templates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<Feature>,
    /// Prompts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompts: Option<Feature>,
    /// Suggestions for arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completions: Option<Feature>,
    /// The extension [`APPS_EXTENSION`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub apps: Option<Feature>,
}

/// The options of one feature.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
pub struct Feature {
    /// Whether changes to its list are announced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub list_changed: Option<bool>,
    /// Whether single resources can be subscribed to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subscribe: Option<bool>,
}

impl Capabilities {
    /// Reads the `capabilities` of a greeting, whatever their shape.
    pub fn parse(declared: &Value) -> Self {
        let feature = |options: &Value| {
            (!matches!(options, Value::Null | Value::Bool(false))).then(|| Feature {
                list_changed: options["listChanged"].as_bool(),
                subscribe: options["subscribe"].as_bool(),
            })
        };
        Self {
            tools: feature(&declared["tools"]),
            resources: feature(&declared["resources"]),
            prompts: feature(&declared["prompts"]),
            completions: feature(&declared["completions"]),
            apps: feature(&declared["extensions"][APPS_EXTENSION]),
        }
    }

    /// As a greeting declares them.
    pub fn to_declaration(self) -> Value {
        let mut declared = serde_json::json!(Self { apps: None, ..self });
        if let Some(apps) = self.apps {
            declared["extensions"][APPS_EXTENSION] = serde_json::json!(apps);
        }
        declared
    }

    /// Whether a server with these takes `query`.
    pub fn cover(&self, query: &Query) -> bool {
        match query {
            Query::List { of: List::Prompts, .. } | Query::GetPrompt { .. } => {
                self.prompts.is_some()
            }
            Query::List { .. } | Query::ReadResource { .. } => self.resources.is_some(),
            // Before 2025-03-26 there were completions, and no way to declare them.
            Query::Complete(_) => self.completions.or(self.prompts).or(self.resources).is_some(),
            Query::Subscribe(Topic::Resource(_)) => {
                self.resources.is_some_and(|it| it.subscribe == Some(true))
            }
            Query::Subscribe(Topic::Lists) => [self.resources, self.prompts]
                .iter()
                .any(|feature| feature.is_some_and(|it| it.list_changed == Some(true))),
        }
    }
}
