//! Resources, prompts and completions.

use mcp_proto::{Arguments, CompletionContext, PartialArgument, Reference};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, value::RawValue};
use write_gate::Gate;

use crate::Status;

/// A resource to read.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ReadResource {
    /// Its connector.
    pub connector: String,
    /// Its URI, as its server lists or links it.
    pub uri: String,
    /// The conversation, for policies and expressions.
    pub session_id: Option<String>,
}

/// A prompt to fill in.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct GetPrompt {
    /// Its connector.
    pub connector: String,
    /// Its name, as its server lists it.
    pub name: String,
    /// Its arguments, each a string.
    pub arguments: Option<Arguments>,
    /// The conversation, for policies and expressions.
    pub session_id: Option<String>,
}

/// An argument to suggest values for.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Completing {
    /// The connector.
    pub connector: String,
    /// The prompt or template that has the argument.
    #[serde(rename = "ref")]
    pub reference: Reference,
    /// The argument.
    pub argument: PartialArgument,
    /// The arguments that are settled.
    pub context: Option<CompletionContext>,
    /// The conversation, for policies and expressions.
    pub session_id: Option<String>,
}

/// What came of asking a server. Whatever came from it is data, and not to be trusted.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct QueryView {
    /// The connector.
    pub connector: String,
    /// `completed`, `refused`, `signInRequired` or `failed`.
    pub status: Status,
    /// The gate that refused it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<Gate>,
    /// Why it did not complete.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Where the user signs in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sign_in_url: Option<String>,
    /// The server's own result, with a resource's `contents`, a prompt's `messages` or a
    /// `completion`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Value>")]
    pub result: Option<Box<RawValue>>,
}

/// A resource, a template or a prompt.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Listed {
    /// Its connector.
    pub connector: String,
    /// What its server says of it.
    #[serde(flatten)]
    pub entry: Map<String, Value>,
}

/// What a list of several servers' entries has beside them.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Lists {
    /// The connectors whose entries are missing, and why.
    pub unavailable: Vec<QueryView>,
    /// Pass it as `cursor` for the next page. Null on the last.
    pub next_cursor: Option<String>,
}
