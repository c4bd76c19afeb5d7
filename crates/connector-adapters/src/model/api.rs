//! The wire formats of the two APIs.

use http::{
    HeaderMap, HeaderValue,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderName, InvalidHeaderValue},
};
use mcp_proto::text;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::ModelError;

const ANTHROPIC_VERSION: &str = "2023-06-01";
/// Anthropic requires a limit, and every one of its models accepts this one.
const ANTHROPIC_MAX_TOKENS: u32 = 4096;
const MAX_STOP_REASON_CHARS: usize = 40;

/// The API that a model's endpoint speaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ModelApi {
    /// OpenAI's Chat Completions, which most other hosts and local servers offer too.
    OpenAi,
    /// Anthropic's Messages.
    Anthropic,
}

impl std::fmt::Display for ModelApi {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::OpenAi => "OpenAI",
            Self::Anthropic => "Anthropic",
        })
    }
}

impl ModelApi {
    /// Takes a base URL as that API's own SDK does, or the whole endpoint.
    pub(super) fn endpoint(self, mut url: Url) -> Url {
        let path = url.path().trim_end_matches('/');
        let path = match self {
            Self::OpenAi if path.is_empty() => "/v1/chat/completions".into(),
            Self::OpenAi => {
                format!("{}/chat/completions", path.trim_end_matches("/chat/completions"))
            }
            Self::Anthropic => {
                format!(
                    "{}/v1/messages",
                    path.trim_end_matches("/messages").trim_end_matches("/v1")
                )
            }
        };
        url.set_path(&path);
        url
    }

    pub(super) fn headers(self, key: Option<&str>) -> Result<HeaderMap, InvalidHeaderValue> {
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let (name, scheme) = match self {
            Self::OpenAi => (AUTHORIZATION, "Bearer "),
            Self::Anthropic => {
                headers.insert("anthropic-version", HeaderValue::from_static(ANTHROPIC_VERSION));
                (HeaderName::from_static("x-api-key"), "")
            }
        };
        if let Some(key) = key {
            let mut value = HeaderValue::try_from(format!("{scheme}{key}"))?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(headers)
    }

    /// Has only what the API requires: some models reject a temperature, or either token limit.
    pub(super) fn request(self, model: &str, system: &str, user: &str) -> Value {
        let user = json!({ "role": "user", "content": user });
        match self {
            Self::OpenAi => {
                json!({ "model": model, "messages": [{ "role": "system", "content": system }, user] })
            }
            Self::Anthropic => json!({
                "model": model, "max_tokens": ANTHROPIC_MAX_TOKENS, "system": system, "messages": [user]
            }),
        }
    }

    /// The text of a successful response, if the model finished it.
    pub(super) fn reply(self, body: &[u8]) -> Result<String, ModelError> {
        let malformed = || ModelError::Malformed(self);
        let body: Value = mcp_proto::from_foreign(body).map_err(|_| malformed())?;
        let (text, stop) = match self {
            Self::OpenAi => {
                let choice = &body["choices"][0];
                let refused = choice["message"]["refusal"].as_str().filter(|text| !text.is_empty());
                let stop = refused.map(|_| "refusal").or(choice["finish_reason"].as_str());
                (text_of(&choice["message"]["content"]), stop)
            }
            Self::Anthropic => (text_of(&body["content"]), body["stop_reason"].as_str()),
        };
        match stop {
            None | Some("stop" | "end_turn" | "eos") => {
                text.map(without_thoughts).ok_or_else(malformed)
            }
            Some(stop) => Err(ModelError::Unfinished(text::clean(stop, MAX_STOP_REASON_CHARS))),
        }
    }
}

/// Content is a string, or a list of blocks of which only some are text.
fn text_of(content: &Value) -> Option<String> {
    match content {
        Value::String(text) => Some(text.clone()),
        Value::Array(blocks) => {
            let texts = blocks.iter().filter(|block| block["type"] == "text");
            texts.map(|block| block["text"].as_str()).collect()
        }
        _ => None,
    }
}

/// Some local servers leave a model's reasoning in front of its reply.
fn without_thoughts(text: String) -> String {
    let thoughts = text.trim_start().strip_prefix("<think>");
    match thoughts.and_then(|rest| rest.rsplit_once("</think>")) {
        Some((_, reply)) => reply.trim_start().to_owned(),
        None => text,
    }
}

/// Both APIs send `{"error": {"message": …}}`, and some compatible servers a bare string.
pub(super) fn error_message(body: &[u8]) -> Option<String> {
    let body: Value = mcp_proto::from_foreign(body).ok()?;
    body["error"]["message"].as_str().or(body["error"].as_str()).map(str::to_owned)
}
