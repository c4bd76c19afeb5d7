//! Values that an application works out for each request.

use async_trait::async_trait;
use http::{HeaderMap, HeaderValue, header::AUTHORIZATION};
use mcp_proto::Arguments;
use std::sync::Arc;

use crate::{Challenge, ErrorKind};

/// A source's failure. Its message is shown, so it must hold no secret.
pub type SourceError = Box<dyn std::error::Error + Send + Sync>;

/// What a value is wanted for. Both fields are empty outside a tool call.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct Purpose<'a> {
    /// The tool being called.
    pub tool_name: Option<&'a str>,
    /// The call's [`call_id`](crate::Call::call_id).
    pub call_id: Option<&'a str>,
}

/// Supplies the bearer token.
#[async_trait]
pub trait TokenSource: Send + Sync {
    /// The token, or none to connect anonymously.
    async fn token(&self) -> Result<Option<String>, SourceError>;

    /// Hears that the server turned a request down. Returning true means that there is a new
    /// token, and the request is made again, twice at most.
    async fn renew(&self, _challenge: &Challenge) -> Result<bool, SourceError> {
        Ok(false)
    }
}

/// A token that never changes.
#[async_trait]
impl TokenSource for String {
    async fn token(&self) -> Result<Option<String>, SourceError> {
        Ok(Some(self.clone()))
    }
}

/// Supplies HTTP headers. They replace any of the same name that a request brings.
#[async_trait]
pub trait HeaderSource: Send + Sync {
    /// The headers for one request.
    async fn headers(&self, purpose: Purpose<'_>) -> Result<HeaderMap, SourceError>;
}

/// Supplies arguments that the application owns. They replace the caller's of the same name.
#[async_trait]
pub trait ArgumentSource: Send + Sync {
    /// The arguments for one call. Every round of a call must get the same ones.
    async fn arguments(&self, purpose: Purpose<'_>) -> Result<Arguments, SourceError>;
}

#[derive(Default)]
pub(super) struct Sources {
    pub(super) token: Option<Arc<dyn TokenSource>>,
    pub(super) headers: Option<Arc<dyn HeaderSource>>,
    pub(super) arguments: Option<Arc<dyn ArgumentSource>>,
}

impl Sources {
    pub(super) async fn headers(
        &self,
        given: &HeaderMap,
        purpose: Purpose<'_>,
    ) -> Result<HeaderMap, ErrorKind> {
        let mut headers = given.clone();
        if let Some(source) = &self.headers {
            headers.extend(source.headers(purpose).await.map_err(failed("headers"))?);
        }
        if let Some(source) = &self.token
            && let Some(token) = source.token().await.map_err(failed("a token"))?
        {
            let value = HeaderValue::try_from(format!("Bearer {}", token.trim()));
            let mut value = value.map_err(|error| failed("a token")(error.into()))?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        Ok(headers)
    }

    /// Whether `error` was about the token, and there is now another.
    pub(super) async fn renew(&self, error: &ErrorKind) -> Result<bool, ErrorKind> {
        match (&self.token, error) {
            (Some(source), ErrorKind::Unauthorized(challenge)) => {
                source.renew(challenge).await.map_err(failed("a token"))
            }
            _ => Ok(false),
        }
    }

    /// `given` with the provided arguments, if there is a source of any.
    pub(super) async fn arguments(
        &self,
        given: &Arguments,
        purpose: Purpose<'_>,
    ) -> Result<Option<Arguments>, ErrorKind> {
        let Some(source) = &self.arguments else { return Ok(None) };
        let mut arguments = given.clone();
        for (name, value) in source.arguments(purpose).await.map_err(failed("arguments"))?.iter() {
            arguments.insert(name.to_owned(), value.clone());
        }
        Ok(Some(arguments))
    }
}

fn failed(what: &'static str) -> impl Fn(SourceError) -> ErrorKind {
    move |error| ErrorKind::Source { what, cause: error.to_string() }
}
