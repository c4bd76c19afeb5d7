//! One MCP URL: its redirects, and the meaning of its HTTP errors.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, Method, Response, StatusCode, header};
use mcp_proto::Message;
use parking_lot::RwLock;
use url::{Position, Url};

use crate::{
    Challenge, ErrorKind, GuardError, HttpClient, Resend, Signer,
    net::{Body, Sent, Target},
};

const MAX_REDIRECTS: usize = 3;
const MAX_ERROR_BYTES: usize = 64 * 1024;
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(5);
/// A longer body is not worth quoting.
const MAX_QUOTED_BYTES: usize = 400;
/// A segment of a path may be a key if it is at least this long.
const SECRET_SEGMENT_BYTES: usize = 16;

pub(crate) struct Remote {
    pub(crate) http: HttpClient,
    /// The URL as it was given.
    pub(crate) url: Url,
    /// Where its redirects last led.
    target: RwLock<Arc<Target>>,
    follow_redirects: bool,
    signer: Option<Arc<dyn Signer>>,
}

impl Remote {
    pub(crate) fn new(
        target: Target,
        http: HttpClient,
        follow_redirects: bool,
        signer: Option<Arc<dyn Signer>>,
    ) -> Self {
        Self {
            http,
            url: target.url.clone(),
            target: Arc::new(target).into(),
            follow_redirects,
            signer,
        }
    }

    /// Another URL of the same origin, which may be relative to this one.
    pub(super) fn sibling(&self, reference: &str) -> Result<Option<Self>, GuardError> {
        let target = self.resolve(&self.target.read().url.join(reference)?)?;
        Ok(target.map(|target| {
            Self::new(target, self.http.clone(), self.follow_redirects, self.signer.clone())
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
        let mut target = self.target.read().clone();
        let mut hops = 0;
        let mut may_sign_again = true;
        loop {
            let signed = || {
                let mut headers = headers();
                self.signer.iter().for_each(|s| s.sign(method, &target.url, &mut headers));
                headers
            };
            let response = target.send(method, signed, body, resend, sent).await?;
            let has_nonce = self.signer.as_ref().is_some_and(|s| s.observe(response.headers()));
            let status = response.status();
            if status.is_success() {
                if hops > 0 && !has_type(response.headers(), "text/html") {
                    *self.target.write() = target;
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
            target = Arc::new(self.follow(&location, hops, may_repeat)?);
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

    /// The parts of the URL that could be a key.
    pub(crate) fn secrets(&self) -> Vec<String> {
        let written = self.url.query().into_iter().flat_map(|query| query.split('&'));
        let written = written.map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
        let segments = self.url.path().split('/').filter(|part| part.len() >= SECRET_SEGMENT_BYTES);
        let decoded = self.url.query_pairs().map(|(_, value)| value.into_owned());
        written.chain(segments).map(str::to_owned).chain(decoded).collect()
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
        let is_downgrade = url.scheme() == "http"
            && self.url.scheme() == "https"
            && url.host() == self.url.host()
            && url.port() == self.url.port();
        if url.origin() != self.url.origin() && !is_downgrade {
            return Ok(None);
        }
        let (origin, rest) = (&self.url[..Position::BeforePath], &url[Position::BeforePath..]);
        self.http.target(&format!("{origin}{rest}")).map(Some)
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
