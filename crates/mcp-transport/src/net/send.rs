//! Sending one request, and knowing whether it left.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Request, Response, Uri, header};
use http_body_util::Full;
use mcp_proto::Sent;
use url::Url;

use super::{
    Body, HttpClient, HttpError,
    connect::Sender,
    pool::{IDLE_TIMEOUT, Pool},
};
use crate::GuardError;

/// Common servers close a connection after two to five idle seconds. A request that crosses with
/// that has an unknown outcome, so one that cannot be resent takes a fresher connection.
const MAX_IDLE_BEFORE_WRITE: Duration = Duration::from_millis(1500);

const USER_AGENT: HeaderValue =
    HeaderValue::from_static(concat!("mcp-connector/", env!("CARGO_PKG_VERSION")));

/// Whether a request may go out again after it may have reached the server.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Resend {
    /// It may change something, so it is sent at most once.
    #[default]
    Never,
    /// It only reads.
    Allowed,
}

/// A checked URL, with all that a request to it needs worked out once.
pub(crate) struct Target {
    pub(crate) url: Url,
    pub(crate) client: HttpClient,
    pool: Arc<Pool>,
    absolute: Uri,
    path: Uri,
}

impl Target {
    pub(super) fn new(client: HttpClient, pool: Arc<Pool>, url: Url) -> Result<Self, GuardError> {
        let absolute: Uri =
            url.as_str().parse().map_err(|_| url::ParseError::InvalidDomainCharacter)?;
        let path = absolute.path_and_query().cloned().map(Uri::from).unwrap_or_default();
        Ok(Self { url, client, pool, absolute, path })
    }

    /// Sends a request and returns at the head of its response. `headers` is called per attempt.
    pub(crate) async fn send(
        &self,
        method: &Method,
        headers: impl Fn() -> HeaderMap,
        body: &Bytes,
        resend: Resend,
        sent: &Sent,
    ) -> Result<Response<Body>, HttpError> {
        let max_idle = match resend {
            Resend::Never => MAX_IDLE_BEFORE_WRITE,
            Resend::Allowed => IDLE_TIMEOUT,
        };
        let mut may_reuse = true;
        loop {
            let reused = if may_reuse { self.pool.reuse(max_idle) } else { None };
            let is_reused = reused.is_some();
            let mut lease = match reused {
                Some(lease) => lease,
                None => self.pool.adopt(Box::pin(self.client.connect(&self.pool.origin)).await?),
            };
            let was_sent = sent.get();
            sent.set(true);
            let request = self.request(method, headers(), body, &lease.sender);
            let outcome = match &mut lease.sender {
                Sender::Http1(sender) => sender.try_send_request(request).await,
                Sender::Http2(sender) => sender.try_send_request(request).await,
            };
            let mut failure = match outcome {
                Ok(response) => return Body::wrap(response, lease, self.client.claim()),
                Err(failure) => failure,
            };
            // hyper hands a request back only if no byte of it was written.
            let is_unwritten = failure.take_message().is_some();
            sent.set(was_sent || !is_unwritten);
            if !(is_reused && (is_unwritten || resend == Resend::Allowed)) {
                return Err(HttpError::broken(failure.into_error()));
            }
            may_reuse = false;
        }
    }

    fn request(
        &self,
        method: &Method,
        mut headers: HeaderMap,
        body: &Bytes,
        sender: &Sender,
    ) -> Request<Full<Bytes>> {
        headers.entry(header::USER_AGENT).or_insert(USER_AGENT);
        headers.remove(header::CONTENT_LENGTH);
        headers.remove(header::TRANSFER_ENCODING);
        let mut request = Request::new(Full::new(body.clone()));
        if let Sender::Http1(_) = sender {
            *request.uri_mut() = self.path.clone();
            headers.insert(header::HOST, self.pool.host.clone());
        } else {
            *request.uri_mut() = self.absolute.clone();
            headers.remove(header::HOST);
        }
        *request.method_mut() = method.clone();
        *request.headers_mut() = headers;
        request
    }
}
