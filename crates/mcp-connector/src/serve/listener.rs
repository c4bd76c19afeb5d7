//! The listening socket.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs};

use anyhow::{Context, Result};
use rustix::process::{Resource, getrlimit, setrlimit};

/// Room for a burst of connections; the kernel lowers it to its own limit.
const BACKLOG: i32 = 8192;

/// `host:port`, or loopback for a port alone.
pub(super) fn addresses(listen: &str) -> Result<Vec<SocketAddr>> {
    let addresses = match listen.trim_start_matches(':').parse::<u16>() {
        Ok(port) => (Ipv4Addr::LOCALHOST, port).to_socket_addrs().map(Vec::from_iter),
        Err(_) => listen.to_socket_addrs().map(Vec::from_iter),
    };
    addresses.with_context(|| format!("listen: {listen:?} should look like 127.0.0.1:7411"))
}

pub(super) fn bind(listen: &str) -> Result<TcpListener> {
    let listener = TcpListener::bind(&*addresses(listen)?)
        .with_context(|| format!("cannot listen on {listen} (--listen takes another address)"))?;
    rustix::net::listen(&listener, BACKLOG)?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// The URL at which this machine reaches `listener`.
pub(super) fn local_url(listener: &TcpListener) -> Result<String> {
    let mut address = listener.local_addr()?;
    match address {
        _ if !address.ip().is_unspecified() => {}
        SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
    }
    Ok(format!("http://{address}"))
}

/// Each call in flight holds two sockets, and the usual soft limit is 1,024 or less.
pub(super) fn raise_open_file_limit() {
    /// macOS reports no hard limit, and refuses more than this.
    const WITHOUT_HARD_LIMIT: u64 = 24_576;
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.current.map(|now| now.max(limit.maximum.unwrap_or(WITHOUT_HARD_LIMIT)));
    if let Err(error) = setrlimit(Resource::Nofile, limit) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
}
