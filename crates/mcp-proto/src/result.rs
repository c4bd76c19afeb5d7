//! What a tool call gives back.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A server's answer to `tools/call`.
#[derive(Debug, Clone)]
pub enum ToolReply {
    /// The call is over.
    Complete(ToolResult),
    /// The server wants answers before it goes on.
    InputRequired(InputRequired),
}

/// A `CallToolResult`, kept as the bytes that the server sent.
#[derive(Debug, Clone)]
pub struct ToolResult {
    json: Bytes,
    is_error: bool,
    challenge: Option<String>,
}

impl ToolResult {
    /// Checks that `json` is a result object and notes what it says about itself.
    pub fn parse(json: Bytes) -> Result<Self, serde_json::Error> {
        #[derive(Deserialize)]
        struct Head {
            #[serde(default, rename = "isError")]
            is_error: Value,
            #[serde(default, rename = "_meta")]
            meta: Value,
        }
        let Head { is_error, meta } = serde_json::from_slice(&json)?;
        let is_error = is_error == true;
        let challenge = &meta["mcp/www_authenticate"];
        let challenge = challenge.get(0).unwrap_or(challenge).as_str().filter(|_| is_error);
        Ok(Self { is_error, challenge: challenge.map(str::to_owned), json })
    }

    /// The result object: valid JSON in UTF-8.
    pub fn json(&self) -> &Bytes {
        &self.json
    }

    /// Whether the tool reported a failure.
    pub fn is_error(&self) -> bool {
        self.is_error
    }

    /// The `WWW-Authenticate` challenge of an error result that asks for a sign-in.
    pub fn challenge(&self) -> Option<&str> {
        self.challenge.as_deref()
    }
}

/// A server's questions in the middle of a call.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct InputRequired {
    /// The questions, each a `method` and its `params`, under the key that its answer must have.
    pub input_requests: Map<String, Value>,
    /// Opaque state that goes back with the answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_state: Option<String>,
}

/// How far a call has come.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// Grows with each report.
    pub progress: f64,
    /// The value of `progress` at the end, if known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total: Option<f64>,
    /// What is going on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}
