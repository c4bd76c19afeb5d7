//! Outbound HTTP proxies.

use std::{io, net::SocketAddr};

use bytes::Bytes;
use http::{Request, header};
use http_body_util::Empty;
use hyper_util::{
    client::proxy::matcher::{Intercept, Matcher},
    rt::TokioIo,
};

use super::{ConfigError, Socket};
use crate::guard::Origin;

/// Which requests go through which HTTP proxy.
///
/// The guard still holds: names are resolved and checked here, and the proxy is asked to `CONNECT`
/// to a checked address, never to a name.
pub struct Proxy(Matcher);

impl Proxy {
    /// Sends everything through the `http` or `https` proxy at `url`, which may carry a user name
    /// and password. `bypass` lists exceptions as `NO_PROXY` does.
    pub fn new(url: &str, bypass: &str) -> Result<Self, ConfigError> {
        let url = url::Url::parse(url).map_err(|_| ConfigError::Proxy)?;
        Origin::of(&url).map_err(|_| ConfigError::Proxy)?;
        let matcher = Matcher::builder().all(url.as_str()).no(bypass).build_strict();
        matcher.map(Self).map_err(|_| ConfigError::Proxy)
    }

    /// Follows `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`.
    pub fn from_env() -> Self {
        Self(Matcher::from_env())
    }

    pub(super) fn route(&self, origin: &Origin) -> Option<Intercept> {
        let scheme = if origin.tls { "https" } else { "http" };
        self.0.intercept(&format!("{scheme}://{}", origin.authority()).parse().ok()?)
    }
}

/// Asks the proxy at the other end of `socket` for a tunnel to `address`.
pub(super) async fn tunnel(
    socket: Box<dyn Socket>,
    proxy: &Intercept,
    address: SocketAddr,
) -> io::Result<Box<dyn Socket>> {
    let mut request =
        Request::connect(address.to_string()).header(header::HOST, address.to_string());
    if let Some(credentials) = proxy.basic_auth() {
        request = request.header(header::PROXY_AUTHORIZATION, credentials);
    }
    let request = request.body(Empty::<Bytes>::new()).map_err(io::Error::other)?;
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(socket))
        .await
        .map_err(io::Error::other)?;
    tokio::spawn(connection.with_upgrades());
    let response = sender.send_request(request).await.map_err(io::Error::other)?;
    if !response.status().is_success() {
        return Err(io::Error::other(format!("it answered HTTP {}", response.status())));
    }
    Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await.map_err(io::Error::other)?)))
}
