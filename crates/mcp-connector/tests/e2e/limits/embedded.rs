//! The HTTP server in this process, where its clock and its number of connections can be set.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::{Router, routing::get};
use connector_adapters::McpUpstream;
use connector_http::limits::{ANSWER_TIMEOUT, WRITE_TIMEOUT};
use connector_service::{Config, Parts, Service};
use connector_store::{Location, SealingKey, SqlStore};
use mcp_transport::{Guard, HttpClient};
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy, sink},
    net::{TcpListener, TcpSocket, TcpStream},
    time::{self, timeout},
};

use super::MIB;
use crate::support::PATIENCE;

const LARGE: usize = 96 * MIB;

async fn serve(connections: usize) -> (SocketAddr, TempDir) {
    let directory = TempDir::new().unwrap();
    let location = Location::directory(&directory);
    let store = SqlStore::open(&location, SealingKey::generate().into()).await.unwrap();
    let upstream = McpUpstream::new(HttpClient::new(Guard::allowing_loopback()));
    let parts = Parts::new(Arc::new(store), Arc::new(upstream), Arc::new(classifier::Offline));
    let service = Service::start(parts, Config::default());
    let router =
        Router::new().route("/", get(async || "ok")).route("/large", get(async || vec![0; LARGE]));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(
        async move { connector_http::serve(listener, router, &service, connections).await },
    );
    (address, directory)
}

async fn ask(stream: &mut TcpStream, path: &str) {
    let request = format!("GET {path} HTTP/1.1\r\nhost: test\r\n\r\n");
    stream.write_all(request.as_bytes()).await.unwrap();
}

async fn connect_and_ask(address: SocketAddr, path: &str) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(64 << 10).unwrap();
    let mut stream = socket.connect(address).await.unwrap();
    ask(&mut stream, path).await;
    stream
}

async fn expect_ok(stream: &mut TcpStream) {
    let mut answer = Vec::new();
    while !answer.ends_with(b"\r\n\r\nok") {
        assert_ne!(timeout(PATIENCE, stream.read_buf(&mut answer)).await.unwrap().unwrap(), 0);
    }
}

/// Reads up to `bytes`, and says how many came.
async fn take(stream: &mut TcpStream, bytes: usize) -> usize {
    copy(&mut stream.take(bytes as u64), &mut sink()).await.unwrap_or(0) as usize
}

#[tokio::test]
async fn connections_past_the_limit_wait_for_a_place() {
    const MOST: usize = 8;
    let (address, _directory) = serve(MOST).await;
    let mut open = Vec::new();
    for _ in 0..10 * MOST {
        open.push(connect_and_ask(address, "/").await);
    }
    let waiting = open.split_off(MOST);
    for stream in &mut open {
        expect_ok(stream).await;
        ask(stream, "/").await;
        expect_ok(stream).await;
    }
    assert!(waiting.iter().all(|stream| stream.try_read(&mut [0]).is_err()));
    open.pop();
    for mut stream in waiting {
        expect_ok(&mut stream).await;
    }
}

#[tokio::test]
async fn a_client_that_reads_a_large_answer_too_slowly_is_dropped() {
    /// More than the sockets hold, so that the server has written meanwhile.
    const SIP: usize = 8 * MIB;
    const GAP: Duration = Duration::from_secs(WRITE_TIMEOUT.as_secs() * 2 / 3);
    let (address, _directory) = serve(2).await;
    let allowed = ANSWER_TIMEOUT.as_secs() / GAP.as_secs();
    for (gaps, is_whole) in [(allowed - 1, true), (allowed + 1, false)] {
        let (mut stream, mut read) = (connect_and_ask(address, "/large").await, 0);
        for _ in 0..gaps {
            read += take(&mut stream, SIP).await;
            time::pause();
            time::advance(GAP).await;
            time::resume();
        }
        assert_eq!(read, gaps as usize * SIP);
        assert_eq!(read + take(&mut stream, LARGE - read).await == LARGE, is_whole);
    }
}
