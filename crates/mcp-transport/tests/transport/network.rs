//! TLS, pooling, limits and proxies.

use std::{
    io,
    net::{IpAddr, Ipv4Addr},
    sync::Arc,
};

use async_trait::async_trait;
use bytes::Bytes;
use http::{Request, Version};
use mcp_testkit::{Era, Fault, Quirk, Reply, Server};
use mcp_transport::{Delivery, Guard, HttpClient, HttpError, Limits, Proxy, Resolver};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

use crate::support::*;

fn get(url: &str) -> Request<Bytes> {
    Request::get(url).body(Bytes::new()).unwrap()
}

#[tokio::test]
async fn speaks_both_http_versions_over_tls() {
    for era in ERAS {
        for (builder, version) in
            [(server(era).tls(), Version::HTTP_2), (server(era).tls_http1(), Version::HTTP_11)]
        {
            let (server, client) = start(builder).await;
            assert_works(&client).await;
            assert!(server.requests().iter().all(|request| request.version == version));
        }
    }
}

#[tokio::test]
async fn an_unknown_ca_is_refused_before_anything_is_sent() {
    let other = Server::builder().tls().start().await.unwrap();
    let server = server(Era::Both).tls().start().await.unwrap();
    let http = HttpClient::builder(Guard::allowing_loopback())
        .private_ca(other.ca_pem().unwrap().as_bytes());
    let client = builder().http(&http.unwrap().build(), &server.url()).unwrap();
    let error = write(&client, "echo").await.unwrap_err();
    assert_says(&error, "private CA");
    assert_eq!((error.delivery(), server.requests().len()), (Delivery::NotRun, 0));
    assert_says(&HttpClient::builder(Guard::default()).private_ca(b"text").err().unwrap(), "PEM");
}

#[tokio::test]
async fn clients_share_connections() {
    for builder in [server(Era::Modern), server(Era::Modern).sse(true), server(Era::Modern).tls()] {
        let server = builder.start().await.unwrap();
        let mut http = HttpClient::builder(Guard::allowing_loopback());
        if let Some(pem) = server.ca_pem() {
            http = http.private_ca(pem.as_bytes()).unwrap();
        }
        let http = http.build();
        for _ in 0..20 {
            read(&crate::support::builder().http(&http, &server.url()).unwrap(), "echo")
                .await
                .unwrap();
        }
        let connections = server.requests().iter().map(|request| request.connection + 1).max();
        assert!(connections < Some(10), "{connections:?} connections for 40 requests");
    }
}

#[tokio::test]
async fn stalled_calls_do_not_starve_an_http2_origin() {
    let (server, client) = start(acting(Era::Modern, mcp_testkit::Outcome::stall).tls()).await;
    assert_works(&client).await;
    let stalled = futures_util::future::join_all((0..250).map(|_| read(&client, "act")));
    let other = async {
        mcp_testkit::eventually(|| server.calls().len() == 251).await;
        read(&client, "echo").await.unwrap();
    };
    tokio::select! { _ = stalled => panic!("a stalled call ended"), () = other => {} }
}

#[tokio::test]
async fn a_plain_request_returns_any_status_and_follows_nothing() {
    let moved = |_: &_| Some(Reply::new(307, "text/plain", "moved").header("location", "/other"));
    let server = Server::builder().script(moved).start().await.unwrap();
    let response = loopback().send(get(&server.url())).await.unwrap();
    assert_eq!((response.status().as_u16(), &**response.body()), (307, &b"moved"[..]));
    assert_eq!(server.requests().len(), 1);
}

#[tokio::test]
async fn a_plain_request_has_a_deadline_and_a_cap() {
    let silent = Server::builder().quirk(Quirk::Always(Fault::Silence)).start().await.unwrap();
    let limits = Limits { timeout: SHORT, ..Limits::default() };
    let error = loopback().send_with(get(&silent.url()), limits).await.unwrap_err();
    assert!(matches!(error, HttpError::Timeout(SHORT)), "{error}");
    let flood = Quirk::Always(Fault::Flood("text/plain"));
    let flooding = Server::builder().quirk(flood).start().await.unwrap();
    let error = loopback().send(get(&flooding.url())).await.unwrap_err();
    assert!(matches!(error, HttpError::TooLarge(_)), "{error}");
}

struct AllLoopback;

#[async_trait]
impl Resolver for AllLoopback {
    async fn resolve(&self, _: &str) -> io::Result<Vec<IpAddr>> {
        Ok(vec![Ipv4Addr::LOCALHOST.into()])
    }
}

/// A proxy that tunnels only to `server`, and the heads of the requests that it got.
async fn proxy(server: &Server) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, upstream) = (listener.local_addr().unwrap(), server.address());
    let heads = Arc::<Mutex<Vec<String>>>::default();
    let seen = heads.clone();
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let (mut socket, mut head) = (BufReader::new(socket), String::new());
            while socket.read_line(&mut head).await.unwrap() > 2 {}
            let status = if head.contains("Basic bWU6cHc=") { 200 } else { 407 };
            seen.lock().push(head);
            socket.write_all(format!("HTTP/1.1 {status} X\r\n\r\n").as_bytes()).await.unwrap();
            let mut upstream = TcpStream::connect(upstream).await.unwrap();
            tokio::spawn(
                async move { tokio::io::copy_bidirectional(&mut socket, &mut upstream).await },
            );
        }
    });
    (address.to_string(), heads)
}

#[tokio::test]
async fn a_proxy_is_asked_for_the_checked_address_only() {
    let server = server(Era::Both).tls().start().await.unwrap();
    let (address, heads) = proxy(&server).await;
    let client = |guard, credentials: &str, bypass| {
        let proxy = Proxy::new(&format!("http://{credentials}{address}"), bypass).unwrap();
        let http = HttpClient::builder(guard).resolver(Arc::new(AllLoopback)).proxy(proxy);
        let http = http.private_ca(server.ca_pem().unwrap().as_bytes()).unwrap().build();
        builder().http(&http, &server.url().replace("127.0.0.1", "mcp.test")).unwrap()
    };

    let refused = write(&client(Guard::default(), "me:pw@", ""), "echo").await.unwrap_err();
    assert_says(&refused, "not a public address");
    assert_works(&client(Guard::allowing_loopback(), "me:pw@", "mcp.test")).await;
    assert!(heads.lock().is_empty());

    assert_works(&client(Guard::allowing_loopback(), "me:pw@", "")).await;
    assert!(heads.lock()[0].starts_with(&format!("CONNECT {} HTTP/1.1", server.address())));

    let denied =
        write(&client(Guard::allowing_loopback(), "me:wrong@", ""), "echo").await.unwrap_err();
    assert_says(&denied, "407");
    assert_eq!(denied.delivery(), Delivery::NotRun);
    assert!(Proxy::new("socks5://proxy.test", "").is_err());
}
