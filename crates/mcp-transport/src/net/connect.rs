//! The one place where connections are made: resolve, check, dial a checked address.

use std::{
    io,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use http_body_util::Full;
use hyper::client::conn::{http1, http2};
use hyper_util::{
    client::proxy::matcher::Intercept,
    rt::{TokioExecutor, TokioIo, TokioTimer},
};

use super::{
    Dialer, HttpError, Proxy, Resolver, Socket,
    dial::race,
    error::root_cause,
    proxy,
    tls::{H2, HTTP1, Tls},
};
use crate::{Guard, guard::Origin};

const HTTP2_PING_INTERVAL: Duration = Duration::from_secs(60);

pub(super) enum Sender {
    Http1(http1::SendRequest<Full<Bytes>>),
    Http2(http2::SendRequest<Full<Bytes>>),
}

pub(super) struct Connector {
    pub(super) guard: Guard,
    pub(super) resolver: Arc<dyn Resolver>,
    pub(super) dialer: Arc<dyn Dialer>,
    pub(super) proxy: Option<Proxy>,
    pub(super) tls: Tls,
    pub(super) timeout: Duration,
}

impl Connector {
    pub(super) async fn connect(&self, origin: &Origin) -> Result<Sender, HttpError> {
        let late = |_| unreachable(origin, format!("no answer within {:?}", self.timeout));
        tokio::time::timeout(self.timeout, self.establish(origin)).await.map_err(late)?
    }

    async fn establish(&self, origin: &Origin) -> Result<Sender, HttpError> {
        let addresses = self.guard.select(origin, self.resolve(origin).await?)?;
        let mut socket = match self.proxy.as_ref().and_then(|proxy| proxy.route(origin)) {
            None => self.dial(addresses, origin.port).await.map_err(|e| unreachable(origin, e))?,
            Some(proxy) => {
                let tunnel = |address| self.tunnel(&proxy, SocketAddr::new(address, origin.port));
                race(addresses.into_iter().map(tunnel)).await.map_err(|error| HttpError::Proxy {
                    authority: origin.authority(),
                    cause: root_cause(&error),
                })?
            }
        };
        let mut is_http2 = false;
        if origin.tls {
            let stream = self.tls.connect(origin, &[H2, HTTP1], socket).await?;
            is_http2 = stream.get_ref().1.alpn_protocol() == Some(H2);
            socket = Box::new(stream);
        }
        speak_http(socket, is_http2).await.map_err(|error| unreachable(origin, root_cause(&error)))
    }

    async fn resolve(&self, origin: &Origin) -> Result<Vec<IpAddr>, HttpError> {
        if let Some(addresses) = origin.fixed_addresses() {
            return Ok(addresses);
        }
        let host = origin.host.to_string();
        match self.resolver.resolve(&host).await {
            Ok(addresses) if !addresses.is_empty() => Ok(addresses),
            Ok(_) => Err(HttpError::Resolve { host, cause: "it has no address".into() }),
            Err(error) => Err(HttpError::Resolve { host, cause: error.to_string() }),
        }
    }

    async fn dial(&self, addresses: Vec<IpAddr>, port: u16) -> io::Result<Box<dyn Socket>> {
        race(addresses.into_iter().map(|address| self.dialer.dial((address, port).into()))).await
    }

    /// The proxy is the operator's own choice, so its address is not guarded.
    async fn tunnel(&self, proxy: &Intercept, to: SocketAddr) -> io::Result<Box<dyn Socket>> {
        let url = proxy.uri().to_string().parse().map_err(io::Error::other)?;
        let origin = Origin::of(&url).map_err(|_| io::Error::other("it is not an HTTP proxy"))?;
        let addresses = self.resolve(&origin).await.map_err(io::Error::other)?;
        let mut socket = self.dial(addresses, origin.port).await?;
        if origin.tls {
            let stream = self.tls.connect(&origin, &[HTTP1], socket).await;
            socket = Box::new(stream.map_err(io::Error::other)?);
        }
        proxy::tunnel(socket, proxy, to).await
    }
}

async fn speak_http(socket: Box<dyn Socket>, is_http2: bool) -> hyper::Result<Sender> {
    let socket = TokioIo::new(socket);
    if is_http2 {
        let (sender, connection) = http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(HTTP2_PING_INTERVAL)
            .handshake(socket)
            .await?;
        tokio::spawn(connection);
        Ok(Sender::Http2(sender))
    } else {
        let (sender, connection) = http1::handshake(socket).await?;
        tokio::spawn(connection);
        Ok(Sender::Http1(sender))
    }
}

fn unreachable(origin: &Origin, cause: impl ToString) -> HttpError {
    HttpError::Connect { authority: origin.authority(), cause: cause.to_string() }
}
