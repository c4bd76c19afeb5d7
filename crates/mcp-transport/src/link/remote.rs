//! One MCP URL: its redirects, and the meaning of its HTTP errors.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, Method, Response, StatusCode, header};
use mcp_proto::{Message, Sent};
use parking_lot::RwLock;
use url::{Position, Url};

use super::cookies::Cookies;
use crate::{
    Challenge, ErrorKind, GuardError, Resend, Signer,
    net::{Body, Target},
    secrets::SECRET_SEGMENT_BYTES,
};

const MAX_REDIRECTS: usize = 3;
const MAX_ERROR_BYTES: usize = 64 * 1024;
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(5);
/// A longer body is not worth quoting.
const MAX_QUOTED_BYTES: usize = 400;

#[derive(Clone)]
pub(crate) struct Remote {
    pub(crate) given: Arc<Target>,
    /// Where its redirects last led.
    moved: Arc<RwLock<Option<Arc<Target>>>>,
    follow_redirects: bool,
    signer: Option<Arc<dyn Signer>>,
    /// Set within a legacy session. Modern requests stand alone, and any server can take them.
    cookies: Option<Arc<Cookies>>,
}

impl Remote {
    pub(crate) fn new(
        given: Target,
        follow_redirects: bool,
        signer: Option<Arc<dyn Signer>>,
    ) -> Self {
        Self { given: given.into(), moved: Arc::default(), follow_redirects, signer, cookies: None }
    }

    /// The same URL, for a new session that keeps cookies of its own.
    pub(crate) fn for_session(&self) -> Self {
        Self { cookies: Some(Arc::default()), ..self.clone() }
    }

    /// Another URL of the same origin, which may be relative to this one.
    pub(super) fn sibling(&self, reference: &str) -> Result<Option<Self>, GuardError> {
        let url = self.moved.read().as_deref().unwrap_or(&self.given).url.join(reference)?;
        let target = self.resolve(&url)?;
        Ok(target.map(|target| Self {
            given: target.into(),
            moved: Arc::default(),
            ..self.clone()
        }))
    }

    /// A successful response. `sent` stays as it was if the server provably did nothing.
    pub(super) async fn send(
        &self,
        method: &Method,
        headers: impl Fn() -> HeaderMap,
        body: &Bytes,
        resend: Resend,
        sent: &Sent,
    ) -> Result<Response<Body>, ErrorKind> {
        let was_sent = sent.get();
        let mut moved = self.moved.read().clone();
        let mut hops = 0;
        let mut may_sign_again = true;
        loop {
            let target = moved.as_deref().unwrap_or(&self.given);
            let signed = || {
                let mut headers = headers();
                self.cookies.iter().for_each(|jar| jar.add(&target.url, &mut headers));
                self.signer.iter().for_each(|s| s.sign(method, &target.url, &mut headers));
                headers
            };
            let response = target.send(method, signed, body, resend, sent).await?;
            self.cookies.iter().for_each(|jar| jar.store(&target.url, response.headers()));
            let has_nonce = self.signer.as_ref().is_some_and(|s| s.observe(response.headers()));
            let status = response.status();
            if status.is_success() {
                if hops > 0 && !has_type(response.headers(), "text/html") {
                    *self.moved.write() = moved;
                }
                return Ok(response);
            }
            if let Some(challenge) = challenge(&response) {
                sent.set(was_sent);
                if has_nonce && !challenge.insufficient_scope && std::mem::take(&mut may_sign_again)
                {
                    continue;
                }
                return Err(ErrorKind::Unauthorized(challenge));
            }
            let Some(location) = location(&response, &target.url) else {
                return Err(Box::pin(failure(response)).await);
            };
            // Only these two ask for the request to be repeated. The others can follow its effect.
            let is_untouched = matches!(status.as_u16(), 307 | 308);
            if is_untouched {
                sent.set(was_sent);
            }
            let may_repeat = is_untouched || resend == Resend::Allowed;
            moved = Some(Arc::new(self.follow(&location, hops, may_repeat)?));
            hops += 1;
        }
    }

    /// Sends a request that has no body and can be repeated.
    pub(super) async fn ask(
        &self,
        method: &Method,
        headers: &HeaderMap,
    ) -> Result<Response<Body>, ErrorKind> {
        self.send(method, || headers.clone(), &Bytes::new(), Resend::Allowed, &Sent::default())
            .await
    }

    fn follow(&self, location: &Url, hops: usize, may_repeat: bool) -> Result<Target, ErrorKind> {
        let reason = match self.resolve(location)? {
            _ if !self.follow_redirects => "this connection follows no redirects",
            None => "credentials never leave the origin that they were given for",
            _ if hops == MAX_REDIRECTS => "it has redirected too often",
            _ if !may_repeat => "a write is never sent twice",
            Some(target) => return Ok(target),
        };
        Err(ErrorKind::Redirect { location: without_secrets(location), reason })
    }

    /// `url` as a target, if it is of this origin. A server behind a TLS proxy often calls itself
    /// `http`; its path is then taken, and the scheme is not.
    fn resolve(&self, url: &Url) -> Result<Option<Target>, GuardError> {
        let own = &self.given.url;
        let is_downgrade = url.scheme() == "http"
            && own.scheme() == "https"
            && url.host() == own.host()
            && url.port() == own.port();
        if url.origin() != own.origin() && !is_downgrade {
            return Ok(None);
        }
        let (origin, rest) = (&own[..Position::BeforePath], &url[Position::BeforePath..]);
        self.given.client.target(&format!("{origin}{rest}")).map(Some)
    }
}

fn location(response: &Response<Body>, base: &Url) -> Option<Url> {
    let location = response.headers().get(header::LOCATION)?.to_str().ok()?;
    base.join(location).ok().filter(|_| response.status().is_redirection())
}

fn without_secrets(url: &Url) -> String {
    let hide = |part| if str::len(part) < SECRET_SEGMENT_BYTES { part } else { "…" };
    let path: Vec<_> = url.path().split('/').map(hide).collect();
    format!("{}{}", url.origin().ascii_serialization(), path.join("/"))
}

fn challenge(response: &Response<Body>) -> Option<Challenge> {
    let values = response.headers().get_all(header::WWW_AUTHENTICATE).iter();
    let values: Vec<_> = values.map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
    let header = values.join(", ");
    let insufficient_scope =
        response.status() == StatusCode::FORBIDDEN && header.contains("insufficient_scope");
    (insufficient_scope || response.status() == StatusCode::UNAUTHORIZED)
        .then(|| Challenge { insufficient_scope, header: Some(header).filter(|h| !h.is_empty()) })
}

async fn failure(response: Response<Body>) -> ErrorKind {
    let (head, body) = response.into_parts();
    let mut detail = describe_type(&head.headers);
    if !has_type(&head.headers, "text/html")
        && let Ok(Ok(bytes)) =
            tokio::time::timeout(ERROR_BODY_TIMEOUT, body.collect(MAX_ERROR_BYTES)).await
    {
        if let Ok(Message::Response { outcome: Err(error), .. }) = Message::parse(&bytes) {
            return ErrorKind::Rpc { error, status: Some(head.status) };
        }
        if (1..=MAX_QUOTED_BYTES).contains(&bytes.len()) {
            detail = format!("{detail}: {}", String::from_utf8_lossy(bytes.trim_ascii()));
        }
    }
    ErrorKind::Status { status: head.status, detail }
}

fn media_type(headers: &HeaderMap) -> Option<&str> {
    Some(headers.get(header::CONTENT_TYPE)?.to_str().ok()?.split(';').next()?.trim())
}

pub(super) fn has_type(headers: &HeaderMap, expected: &str) -> bool {
    media_type(headers).is_some_and(|given| given.eq_ignore_ascii_case(expected))
}

pub(super) fn describe_type(headers: &HeaderMap) -> String {
    media_type(headers).unwrap_or("no content type").to_ascii_lowercase()
}
