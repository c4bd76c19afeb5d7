//! Name resolution and sockets, which tests and unusual hosts can replace.

use std::{
    io,
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use async_trait::async_trait;
use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};

/// How long one address is tried alone before the next joins it.
const HEAD_START: Duration = Duration::from_millis(250);

/// Finds the addresses of a host name.
#[async_trait]
pub trait Resolver: Send + Sync {
    /// The addresses of `host`, best first.
    async fn resolve(&self, host: &str) -> io::Result<Vec<IpAddr>>;
}

/// Opens connections to addresses that the guard has passed.
#[async_trait]
pub trait Dialer: Send + Sync {
    /// Connects to `address`.
    async fn dial(&self, address: SocketAddr) -> io::Result<Box<dyn Socket>>;
}

/// A two-way stream of bytes.
pub trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

/// The operating system's resolver and TCP.
pub(super) struct System;

#[async_trait]
impl Resolver for System {
    async fn resolve(&self, host: &str) -> io::Result<Vec<IpAddr>> {
        Ok(tokio::net::lookup_host((host, 0)).await?.map(|address| address.ip()).collect())
    }
}

#[async_trait]
impl Dialer for System {
    async fn dial(&self, address: SocketAddr) -> io::Result<Box<dyn Socket>> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(Box::new(stream))
    }
}

/// The first of `attempts` to succeed. They are staggered, so a dead address costs little.
pub(super) async fn race<T>(
    attempts: impl IntoIterator<Item = impl Future<Output = io::Result<T>>>,
) -> io::Result<T> {
    let mut waiting = attempts.into_iter();
    let mut running = FuturesUnordered::new();
    let mut first_error = None;
    loop {
        running.extend(waiting.next());
        match tokio::time::timeout(HEAD_START, running.next()).await {
            Ok(Some(Ok(socket))) => return Ok(socket),
            Ok(Some(Err(error))) => first_error = first_error.or(Some(error)),
            Ok(None) => return Err(first_error.unwrap_or(io::ErrorKind::NotFound.into())),
            Err(_) => {}
        }
    }
}
