//! Clients that are slow to send and slow to read.

use std::time::Duration;

use connector_http::limits::{
    HEAD_TIMEOUT, MAX_BODY_BYTES, MAX_BYTES_IN_FLIGHT, MAX_UNREAD_BYTES,
    MAX_WORKSPACE_BYTES_IN_FLIGHT, WRITE_TIMEOUT,
};
use futures_util::future::join_all;
use hyper::client::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use mcp_testkit::Outcome;
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpSocket, TcpStream},
    time::{sleep, timeout},
};

use super::{MIB, Rig, call, read, says, text};
use crate::support::{PATIENCE, until};

impl Rig {
    /// A connection with a small window, on which `start` has been sent.
    async fn open(&self, start: &str) -> TcpStream {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_recv_buffer_size(64 << 10).unwrap();
        let address = self.gateway.url.trim_start_matches("http://").parse().unwrap();
        let mut stream = socket.connect(address).await.unwrap();
        stream.write_all(start.as_bytes()).await.unwrap();
        stream
    }

    fn head(&self, key: &str, length: usize) -> String {
        let host = self.gateway.url.trim_start_matches("http://");
        format!(
            "POST /v1/workspaces/default/calls HTTP/1.1\r\nhost: {host}\r\nconnection: close\r\n\
             authorization: Bearer {key}\r\ncontent-length: {length}\r\n\r\n"
        )
    }

    /// Asks for the large result, and returns once its answer has begun to arrive.
    async fn ask_without_reading(&self) -> TcpStream {
        let body = json!({ "tool": "s__get_large" }).to_string();
        let stream = self.open(&(self.head(&self.agent.key, body.len()) + &body)).await;
        timeout(PATIENCE, stream.peek(&mut [0])).await.unwrap().unwrap();
        stream
    }

    fn open_files(&self) -> usize {
        std::fs::read_dir(format!("/proc/{}/fd", self.gateway.pid())).unwrap().count()
    }
}

const LARGE: usize = 16 * MIB;

async fn with_large_result() -> Rig {
    let result = format!(r#"{{"structuredContent":{{"a":{}}}}}"#, text(LARGE));
    let result = bytes::Bytes::from(result);
    Rig::new([read("get_large", move |_| Outcome::Result(result.clone()))]).await
}

/// What arrives until the service closes the connection.
async fn rest_of(mut stream: TcpStream, wait: Duration) -> Vec<u8> {
    let mut rest = Vec::new();
    let _closed_or_reset = timeout(wait, stream.read_to_end(&mut rest)).await.expect("it closes");
    rest
}

#[tokio::test]
async fn slow_senders_hold_up_no_one() {
    let rig = Rig::new([]).await;
    let mut slow = Vec::new();
    for _ in 0..100 {
        for start in
            ["", "POST /v1/work", &rig.head("no key", 15 * MIB), &rig.head(&rig.agent.key, 99)]
        {
            slow.push(rig.open(start).await);
        }
    }
    assert_eq!(call(&rig.agent, "get_ok", &text(MIB)).await.ok()["status"], "completed");
    let mut late = slow.pop().unwrap();
    late.write_all(format!("{:99}", r#"{"tool":"s__get_ok"}"#).as_bytes()).await.unwrap();
    says(String::from_utf8(rest_of(late, PATIENCE).await).unwrap(), "completed");
    rig.is_unharmed(200).await;
}

#[tokio::test]
async fn unfinished_bodies_take_only_so_much_room_in_all() {
    let rig = Rig::new([]).await;
    let (operator, spaces) = (rig.gateway.operator(), vec![b' '; MAX_BODY_BYTES - 1]);
    let unfinished = async |key: &str| {
        let mut stream = rig.open(&rig.head(key, MAX_BODY_BYTES)).await;
        stream.write_all(&spaces).await.unwrap();
        stream
    };
    let large = text(MIB);
    let mut open = Vec::new();
    for _ in 0..MAX_WORKSPACE_BYTES_IN_FLIGHT / MAX_BODY_BYTES {
        open.push(unfinished("no key").await);
    }
    let keyless = call(&rig.gateway.client("another"), "get_ok", &large).await;
    says(keyless.problem(429), "callers without a key are at the limit of 96 MiB");
    while open.len() < MAX_BYTES_IN_FLIGHT / MAX_BODY_BYTES {
        open.push(unfinished(&operator.key).await);
    }
    for refused in join_all((0..100).map(|_| call(&rig.agent, "get_ok", &large))).await {
        assert_eq!(refused.headers["retry-after"], "1");
        says(refused.problem(503), "the service is at the limit of 256 MiB");
    }
    rig.is_unharmed(450).await;
    open.pop();
    let fits = async || (call(&rig.agent, "get_ok", &large).await.status == 200).then_some(());
    until("the room to be given back", fits).await;
}

#[tokio::test]
async fn readers_that_stall_are_dropped_when_their_answers_take_too_much_room() {
    let rig = with_large_result().await;
    assert!(rest_of(rig.ask_without_reading().await, PATIENCE).await.len() > LARGE);

    let (files, fit) = (rig.open_files(), MAX_UNREAD_BYTES / LARGE);
    let mut stalled = Vec::new();
    for _ in 0..fit + 4 {
        stalled.push(rig.ask_without_reading().await);
    }
    until("some to be dropped", async || (rig.open_files() <= files + fit).then_some(())).await;
    let answers = join_all(stalled.into_iter().map(|stream| rest_of(stream, PATIENCE))).await;
    assert!(answers.iter().any(|answer| answer.len() < LARGE));
    rig.is_unharmed(700).await;
}

#[tokio::test]
#[ignore = "waits out the real timeouts, which takes 80 seconds"]
async fn a_client_that_stalls_at_any_point_is_dropped() {
    let rig = with_large_result().await;
    let (reader, sender) =
        (rig.ask_without_reading().await, rig.open(&rig.head(&rig.agent.key, 9)).await);
    let mut silent = Vec::new();
    for start in ["", "P", "GET / HTTP/1.1\r\nhost:", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"] {
        silent.push(rest_of(rig.open(start).await, HEAD_TIMEOUT + PATIENCE));
    }
    // This one answers pings.
    let socket = TokioIo::new(rig.open("").await);
    let (mut asker, idle) = http2::handshake(TokioExecutor::new(), socket).await.unwrap();
    let idle = tokio::spawn(timeout(HEAD_TIMEOUT + PATIENCE, idle));
    let probe = http::Request::get(format!("{}/healthz", rig.gateway.url)).body(String::new());
    assert_eq!(asker.send_request(probe.unwrap()).await.unwrap().status(), 200);
    tokio::join!(join_all(silent), sleep(WRITE_TIMEOUT + Duration::from_secs(15)));
    let _closed_or_reset = idle.await.unwrap().expect("it closes");
    says(String::from_utf8(rest_of(sender, PATIENCE).await).unwrap(), "408 Request Timeout");
    assert!(rest_of(reader, PATIENCE).await.len() < LARGE);
    rig.is_unharmed(250).await;
}
