//! The guard as a pure function, and with a fake resolver and dialer. Nothing here is dialled.

use std::{
    io,
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use async_trait::async_trait;
use bytes::Bytes;
use mcp_transport::{Allow, Dialer, Guard, GuardError, HttpClient, HttpError, Resolver, Socket};
use parking_lot::Mutex;

use crate::support::assert_says;

fn guard(rules: &[&str]) -> Guard {
    Guard::new(rules.iter().map(|rule| rule.parse().unwrap()))
}

#[test]
fn refuses_every_spelling_of_what_is_not_public() {
    let hosts = "127.0.0.1 127.1 2130706433 0x7f000001 0177.0.0.1 127.0.0.1. %31%32%37.0.0.1 ①②⑦.0.0.1 \
        0 0.0.0.0 10.1.2.3 100.64.0.1 100.127.255.255 168.63.129.16 169.254.169.254 172.16.0.1 \
        172.31.255.255 192.0.0.170 192.0.2.1 192.88.99.1 192.168.1.1 198.19.0.1 198.51.100.1 \
        203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255 localhost LOCALHOST. app.localhost [::] [::1] \
        [::ffff:127.0.0.1] [::ffff:a9fe:a9fe] [::127.0.0.1] [::ffff:0:a00:1] [64:ff9b::a00:1] \
        [64:ff9b:1::1] [100::1] [2001::1] [2001:db8::1] [2002:7f00:1::] [3fff::1] [fc00::1] \
        [fd00:ec2::254] [fe80::1] [fec0::1] [ff02::1]";
    for host in hosts.split(' ') {
        let checked = Guard::default().check_url(&format!("https://{host}/mcp"));
        assert!(matches!(checked, Err(GuardError::NotPublic { .. })), "{host}: {checked:?}");
    }
}

#[test]
fn passes_public_addresses_over_https_only() {
    let hosts = "1.1.1.1 100.63.255.255 100.128.0.0 172.15.0.1 172.32.0.1 223.255.255.255 \
        [2606:4700::1] [64:ff9b::101:101] [::ffff:1.1.1.1] example.com notlocalhost";
    for host in hosts.split(' ') {
        Guard::default().check_url(&format!(" https://{host}/mcp\n")).unwrap();
        let plain = Guard::default().check_url(&format!("http://{host}/mcp"));
        assert!(matches!(plain, Err(GuardError::PlainHttp { .. })), "{host}: {plain:?}");
    }
}

#[test]
fn an_exception_covers_exactly_what_it_names() {
    for (rule, url, passes) in [
        ("10.0.0.0/8", "http://10.9.9.9:81", true),
        ("10.0.0.0/8", "http://[::ffff:10.0.0.1]", true),
        ("10.0.0.0/8", "http://192.168.0.1", false),
        ("10.0.0.0/8", "http://1.1.1.1", false),
        ("127.0.0.1", "http://localhost:9", true),
        ("127.0.0.1", "http://127.0.0.2", false),
        ("127.0.0.1:80", "http://localhost", true),
        ("127.0.0.1:80", "http://127.0.0.1:81", false),
        ("[::1]:3000", "http://[::1]:3000", true),
        ("MCP.Internal:8080", "http://mcp.internal:8080", true),
        ("mcp.internal:8080", "http://mcp.internal:8081", false),
        ("mcp.internal:8080", "http://other.internal:8080", false),
    ] {
        assert_eq!(guard(&[rule]).check_url(url).is_ok(), passes, "{rule} {url}");
    }
    for rule in [
        "",
        "localhost",
        "10.0.0.0/33",
        "http://a:80",
        "a:99999",
        "*.internal:80",
        "%2a.internal:80",
    ] {
        assert_says(&rule.parse::<Allow>().unwrap_err(), "10.0.0.0/8");
    }
}

#[test]
fn a_bad_url_is_explained_without_its_secrets() {
    for (url, words) in [
        ("example.com/mcp?key=hunter22", "should look like https://"),
        ("localhost:3000/hunter22", "must start with https://"),
        ("file:///hunter22", "must start with https://"),
        ("https://me:hunter22@example.com", "user name or password"),
        ("https://10.0.0.1/?key=hunter22", "10.0.0.1:443 is not a public address"),
        (&format!("https://example.com/{}", "hunter22".repeat(4000)), "longer than"),
    ] {
        let error = Guard::default().check_url(url).unwrap_err();
        assert_says(&error, words);
        assert!(!format!("{error} {error:?}").contains("hunter22"));
    }
}

/// Answers each lookup with the next of its lists, and refuses every connection.
struct FakeNetwork {
    answers: Mutex<Vec<&'static str>>,
    dialled: Mutex<Vec<String>>,
}

#[async_trait]
impl Resolver for FakeNetwork {
    async fn resolve(&self, _: &str) -> io::Result<Vec<IpAddr>> {
        Ok(self.answers.lock().remove(0).split_whitespace().map(|ip| ip.parse().unwrap()).collect())
    }
}

#[async_trait]
impl Dialer for FakeNetwork {
    async fn dial(&self, address: SocketAddr) -> io::Result<Box<dyn Socket>> {
        self.dialled.lock().push(address.to_string());
        Err(io::ErrorKind::ConnectionRefused.into())
    }
}

/// The error of one request for each answer, and all that was dialled.
async fn attempt(
    rules: &[&str],
    url: &str,
    answers: &[&'static str],
) -> (Vec<HttpError>, Vec<String>) {
    let network =
        Arc::new(FakeNetwork { answers: answers.to_vec().into(), dialled: Mutex::default() });
    let http =
        HttpClient::builder(guard(rules)).resolver(network.clone()).dialer(network.clone()).build();
    let mut errors = Vec::new();
    for _ in answers {
        errors.push(
            http.send(http::Request::get(url).body(Bytes::new()).unwrap()).await.unwrap_err(),
        );
    }
    (errors, network.dialled.lock().clone())
}

#[tokio::test]
async fn a_name_is_checked_at_every_connection_by_all_its_addresses() {
    let answers = ["1.1.1.1 1.0.0.1", "10.0.0.1", "1.1.1.1 ::ffff:10.0.0.1", ""];
    let (errors, dialled) = attempt(&[], "https://mcp.test/", &answers).await;
    assert_eq!(dialled, ["1.1.1.1:443", "1.0.0.1:443"]);
    assert_says(&errors[0], "cannot connect to mcp.test:443");
    assert_says(&errors[1], "not a public address");
    assert_says(&errors[2], "not a public address");
    assert_says(&errors[3], "cannot find the host mcp.test");
    assert!(errors.iter().all(HttpError::is_connect));
}

#[tokio::test]
async fn plain_http_reaches_only_the_allowed_addresses_of_a_name() {
    let answers = ["1.1.1.1 192.168.0.1 10.0.0.1", "1.1.1.1"];
    let (errors, dialled) = attempt(&["10.0.0.0/8"], "http://mcp.test/", &answers).await;
    assert_eq!(dialled, ["10.0.0.1:80"]);
    assert_says(&errors[1], "plain http");
}

#[tokio::test]
async fn an_address_in_the_url_is_checked_too() {
    let (errors, dialled) = attempt(&[], "https://10.0.0.1/", &["unused"]).await;
    assert_says(&errors[0], "not a public address");
    assert!(dialled.is_empty());
}
