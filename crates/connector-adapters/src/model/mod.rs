//! The operator's language model, for the model classifier and the `auto` approval policy.

mod api;
mod retry;

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use http::{HeaderMap, Method, Request, Response, StatusCode, Uri};
use mcp_proto::text;
use mcp_transport::{GuardError, HttpClient, HttpError, Limits};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use tokio::time::Instant;

pub use self::api::ModelApi;

/// A classification runs in the background, while an agent waits for a judgement.
const CLASSIFY_TIMEOUT: Duration = Duration::from_secs(120);
const JUDGE_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_ATTEMPTS: u32 = 4;
const MAX_REPLY_BYTES: usize = 1 << 20;
const MAX_MESSAGE_CHARS: usize = 300;

/// Which model to ask, and where.
#[derive(Debug, Clone, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ModelSettings {
    /// The API that the endpoint speaks.
    pub api: ModelApi,
    /// The base URL, such as `https://api.openai.com/v1`, or the whole endpoint.
    pub url: String,
    /// The model's name at that endpoint.
    pub model: String,
    /// The API key. A local server may need none.
    #[serde(default, deserialize_with = "secret")]
    #[schemars(with = "Option<String>")]
    pub key: Option<SecretString>,
}

fn secret<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<SecretString>, D::Error> {
    Ok(Option::<String>::deserialize(from)?.map(SecretString::from))
}

/// Why the model gave no reply.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// The URL is malformed, or the guard refuses it.
    #[error("the model's URL cannot be used: {0}")]
    Url(#[from] GuardError),
    /// The URL has a character that a request cannot carry.
    #[error("the model's URL cannot be used: {0}")]
    Uri(#[from] http::uri::InvalidUri),
    /// The key cannot be put in a header.
    #[error("the model's key has a control character in it")]
    Key,
    /// No response came.
    #[error(transparent)]
    Http(#[from] HttpError),
    /// The endpoint answered with an error.
    #[error("the model's endpoint answered {status}: {message}")]
    Status {
        /// The HTTP status.
        status: StatusCode,
        /// What the endpoint said, cut short and without the key.
        message: String,
    },
    /// The response does not have the API's shape.
    #[error("the reply is not one of the {0} API; check the model's `url` and `api`")]
    Malformed(ModelApi),
    /// The model was cut off, or refused.
    #[error("the model did not finish its reply ({0})")]
    Unfinished(String),
}

/// A client of an OpenAI-compatible or Anthropic endpoint.
///
/// It follows no redirect, so the key goes to the configured origin alone.
#[derive(Debug)]
pub struct ModelClient {
    http: HttpClient,
    settings: ModelSettings,
    endpoint: Uri,
    headers: HeaderMap,
}

impl ModelClient {
    /// Checks the settings, and does no I/O.
    pub fn new(http: HttpClient, mut settings: ModelSettings) -> Result<Self, ModelError> {
        // A key that is read from a file ends in a line break, and an unset variable is empty.
        let key = settings.key.as_ref().map(|key| key.expose_secret().trim());
        let key = key.filter(|key| !key.is_empty());
        let headers = settings.api.headers(key).map_err(|_| ModelError::Key)?;
        settings.key = key.map(SecretString::from);
        let base = http.guard().check_url(settings.url.trim())?;
        let endpoint = settings.api.endpoint(base).as_str().parse()?;
        Ok(Self { http, settings, endpoint, headers })
    }

    /// The model's reply to one system and one user message.
    ///
    /// Rate limits, overload and lost connections are tried up to four times within `timeout`.
    pub async fn reply(
        &self,
        system: &str,
        user: &str,
        timeout: Duration,
    ) -> Result<String, ModelError> {
        let ModelSettings { api, model, .. } = &self.settings;
        let body = Bytes::from(api.request(model, system, user).to_string());
        let deadline = Instant::now() + timeout;
        let mut attempt = 1;
        loop {
            let (error, wait) = match self.send(body.clone(), deadline).await {
                Ok(response) if response.status().is_success() => {
                    return api.reply(response.body());
                }
                Ok(response) => {
                    (self.rejection(&response), retry::after_response(&response, attempt))
                }
                Err(HttpError::Timeout(_)) => return Err(HttpError::Timeout(timeout).into()),
                Err(error) => (error.clone().into(), retry::after_error(&error, attempt)),
            };
            let left = deadline.saturating_duration_since(Instant::now());
            match wait.filter(|wait| attempt < MAX_ATTEMPTS && *wait < left) {
                Some(wait) => tokio::time::sleep(wait).await,
                None => return Err(error),
            }
            attempt += 1;
        }
    }

    async fn send(&self, body: Bytes, deadline: Instant) -> Result<Response<Bytes>, HttpError> {
        let mut request = Request::new(body);
        *request.method_mut() = Method::POST;
        *request.uri_mut() = self.endpoint.clone();
        *request.headers_mut() = self.headers.clone();
        let timeout = deadline.saturating_duration_since(Instant::now());
        self.http.send_with(request, Limits { timeout, max_body_bytes: MAX_REPLY_BYTES }).await
    }

    /// The message ends up in a tool's reason, which people other than the operator read.
    fn rejection(&self, response: &Response<Bytes>) -> ModelError {
        let status = response.status();
        let mut message = match api::error_message(response.body()) {
            // These repeat part of the key.
            _ if status == StatusCode::UNAUTHORIZED => "check the model's key".into(),
            Some(message) => message,
            None => "check the model's `url`".into(),
        };
        if let Some(key) = &self.settings.key {
            message = message.replace(key.expose_secret(), "[key]");
        }
        ModelError::Status { status, message: text::clean(&message, MAX_MESSAGE_CHARS) }
    }
}

#[async_trait]
impl classifier::Completion for ModelClient {
    async fn complete(
        &self,
        system: &str,
        user: &str,
    ) -> Result<String, classifier::ClassifierError> {
        Ok(self.reply(system, user, CLASSIFY_TIMEOUT).await?)
    }
}

#[async_trait]
impl write_gate::Judge for ModelClient {
    async fn complete(&self, system: &str, user: &str) -> Result<String, write_gate::PolicyError> {
        self.reply(system, user, JUDGE_TIMEOUT).await.map_err(write_gate::PolicyError::other)
    }
}
