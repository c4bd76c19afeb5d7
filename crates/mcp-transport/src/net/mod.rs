//! The guarded HTTP client.

mod body;
mod connect;
mod dial;
mod error;
mod pool;
mod proxy;
mod room;
mod send;
mod tls;

use std::{
    collections::HashMap,
    sync::{Arc, Once, Weak},
    time::Duration,
};

pub(crate) use body::Body;
use bytes::Bytes;
use connect::{Connector, Sender};
pub use dial::{Dialer, Resolver, Socket};
pub use error::{ConfigError, HttpError};
use http::{HeaderValue, Request, Response};
use mcp_proto::Sent;
use parking_lot::Mutex;
use pool::Pool;
pub use proxy::Proxy;
use room::{Claim, Room};
pub use send::Resend;
pub(crate) use send::Target;
use url::Position;

use crate::{Guard, GuardError, eras::LegacyUrls, guard::Origin};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const SWEEP_INTERVAL: Duration = Duration::from_secs(15);

/// A pooled HTTP/1.1 and HTTP/2 client whose every connection passes a [`Guard`].
///
/// Clones share their connections. Making one does no I/O.
#[derive(Clone)]
pub struct HttpClient {
    shared: Arc<Shared>,
    room: Arc<Room>,
}

struct Shared {
    connector: Connector,
    pools: Mutex<HashMap<Origin, Arc<Pool>>>,
    sweeper: Once,
    legacy_urls: LegacyUrls,
}

/// Bounds on one request of [`HttpClient::send_with`].
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// The time from the start to the last byte of the response. The default is 30 seconds.
    pub timeout: Duration,
    /// The size of the response's body after decoding. The default is 4 MiB.
    pub max_body_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(30), max_body_bytes: 4 * 1024 * 1024 }
    }
}

impl HttpClient {
    /// A client with the system's resolver and roots, and no proxy.
    pub fn new(guard: Guard) -> Self {
        Self::builder(guard).build()
    }

    /// Starts a client with other settings.
    pub fn builder(guard: Guard) -> HttpClientBuilder {
        let connector = Connector {
            guard,
            resolver: Arc::new(dial::System),
            dialer: Arc::new(dial::System),
            proxy: None,
            tls: tls::Tls::default(),
            timeout: CONNECT_TIMEOUT,
        };
        HttpClientBuilder { connector, reply_memory: room::DEFAULT_BYTES }
    }

    /// A client on the same connections, which may take half of this one's memory for
    /// [arriving replies](HttpClientBuilder::reply_memory). A thirty-second of that share is there
    /// whatever others take. Those of one name have one share.
    pub fn for_tenant(&self, name: &str) -> Self {
        Self { shared: self.shared.clone(), room: self.room.share(name) }
    }

    /// The guard, to check a URL ahead of its use.
    pub fn guard(&self) -> &Guard {
        &self.shared.connector.guard
    }

    /// [`HttpClient::send_with`] the default [`Limits`].
    pub async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        self.send_with(request, Limits::default()).await
    }

    /// Sends `request` to its absolute URL and reads the whole response, whatever its status.
    ///
    /// A redirect is returned, not followed. Only a request with a safe method, such as `GET`, is
    /// ever written twice.
    pub async fn send_with(
        &self,
        request: Request<Bytes>,
        limits: Limits,
    ) -> Result<Response<Bytes>, HttpError> {
        let (head, body) = request.into_parts();
        let target = self.target(&head.uri.to_string())?;
        let resend = if head.method.is_safe() { Resend::Allowed } else { Resend::Never };
        let exchange = async {
            let (headers, sent) = (|| head.headers.clone(), Sent::default());
            let response = target.send(&head.method, headers, &body, resend, &sent).await?;
            let (head, body) = response.into_parts();
            Ok(Response::from_parts(head, body.collect(limits.max_body_bytes).await?))
        };
        let late = |_| HttpError::Timeout(limits.timeout);
        tokio::time::timeout(limits.timeout, exchange).await.map_err(late)?
    }

    pub(crate) fn legacy_urls(&self) -> &LegacyUrls {
        &self.shared.legacy_urls
    }

    pub(crate) fn target(&self, url: &str) -> Result<Target, GuardError> {
        let url = self.guard().check_url(url)?;
        let host = HeaderValue::from_str(&url[Position::BeforeHost..Position::AfterPort]);
        let host = host.map_err(|_| url::ParseError::InvalidDomainCharacter)?;
        let mut pools = self.shared.pools.lock();
        let pool = pools.entry(Origin::of(&url)?);
        let pool = pool.or_insert_with_key(|origin| Arc::new(Pool::new(origin.clone(), host)));
        Target::new(self.clone(), pool.clone(), url)
    }

    fn claim(&self) -> Claim {
        Claim::new(self.room.clone())
    }

    async fn connect(&self, origin: &Origin) -> Result<Sender, HttpError> {
        self.shared.sweeper.call_once(|| drop(tokio::spawn(sweep(Arc::downgrade(&self.shared)))));
        self.shared.connector.connect(origin).await
    }
}

impl std::fmt::Debug for HttpClient {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("HttpClient").field("guard", self.guard()).finish_non_exhaustive()
    }
}

async fn sweep(shared: Weak<Shared>) {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        let Some(shared) = shared.upgrade() else { return };
        shared.pools.lock().retain(|_, pool| pool.sweep() || Arc::strong_count(pool) > 1);
    }
}

/// The settings of an [`HttpClient`].
#[must_use]
pub struct HttpClientBuilder {
    connector: Connector,
    reply_memory: usize,
}

impl HttpClientBuilder {
    /// Trusts the CA certificates in `pem`, beside the platform's.
    pub fn private_ca(mut self, pem: &[u8]) -> Result<Self, ConfigError> {
        self.connector.tls.trust(pem)?;
        Ok(self)
    }

    /// Connects through a proxy.
    pub fn proxy(mut self, proxy: Proxy) -> Self {
        self.connector.proxy = Some(proxy);
        self
    }

    /// Replaces the system's resolver.
    pub fn resolver(mut self, resolver: Arc<dyn Resolver>) -> Self {
        self.connector.resolver = resolver;
        self
    }

    /// Replaces TCP.
    pub fn dialer(mut self, dialer: Arc<dyn Dialer>) -> Self {
        self.connector.dialer = dialer;
        self
    }

    /// Limits the time for DNS, TCP and TLS together. The default is 10 seconds.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.connector.timeout = timeout;
        self
    }

    /// Limits the bytes of all replies that are still arriving, beyond the first 64 KiB of each.
    /// The default is 1 GiB.
    pub fn reply_memory(mut self, bytes: usize) -> Self {
        self.reply_memory = bytes;
        self
    }

    /// Makes the client.
    pub fn build(self) -> HttpClient {
        let shared = Shared {
            connector: self.connector,
            pools: Mutex::default(),
            sweeper: Once::new(),
            legacy_urls: LegacyUrls::default(),
        };
        HttpClient { room: Room::new(self.reply_memory, None), shared: Arc::new(shared) }
    }
}
