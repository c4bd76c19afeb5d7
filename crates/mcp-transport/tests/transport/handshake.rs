//! Finding a server's era, and finding it again.

use std::sync::atomic::{AtomicBool, Ordering};

use mcp_proto::{Revision, RpcError, method};
use mcp_testkit::{Era, Fault, Quirk, Reply};
use mcp_transport::{Delivery, ErrorKind, Timeouts, Transport};
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn finds_each_era_and_what_the_server_says_of_itself() {
    for (era, revision, transport) in [
        (Era::Both, Revision::LATEST, Transport::StreamableHttp),
        (Era::Modern, Revision::LATEST, Transport::StreamableHttp),
        (Era::Legacy, Revision::LATEST_LEGACY, Transport::StreamableHttp),
        (Era::HttpSse, Revision::V2024_11_05, Transport::HttpSse),
    ] {
        for sse in [false, true] {
            let (server, client) = start(server(era).sse(sse).instructions("Be brief.")).await;
            assert!(server.requests().is_empty());
            let info = client.connect(&none()).await.unwrap();
            assert_eq!((info.revision, info.transport), (revision, transport));
            assert_eq!(info.name.as_deref(), Some("mcp-testkit"));
            assert_eq!(info.instructions.as_deref(), Some("Be brief."));
            assert_works(&client).await;
        }
    }
}

#[tokio::test]
async fn any_failed_probe_leads_to_initialize_without_its_session() {
    let statuses = [400, 401, 403, 404, 405, 500].map(Fault::Text);
    let others =
        [Fault::Silence, Fault::Hangup, Fault::Html(200), Fault::OtherJson, Fault::MethodNotFound];
    for fault in statuses.into_iter().chain(others) {
        let server = server(Era::Legacy).quirk(Quirk::Probe(fault)).start().await.unwrap();
        let client =
            client_with(builder().timeouts(Timeouts { probe: SHORT, ..patient() }), &server);
        assert_works(&client).await;
        let mut requests = server.requests().into_iter();
        assert!(requests.all(|request| request.header("mcp-session-id") != Some("from-the-probe")));
    }
}

#[tokio::test]
async fn a_modern_server_that_misses_the_probe_is_asked_again() {
    let is_asleep = AtomicBool::new(true);
    let wake = move |request: &mcp_testkit::Request| {
        is_asleep.fetch_and(request.is(method::DISCOVER), Ordering::Relaxed);
        is_asleep.load(Ordering::Relaxed).then(Reply::silence)
    };
    let server = server(Era::Modern).script(wake).start().await.unwrap();
    assert_works(&client_with(builder().timeouts(Timeouts { probe: SHORT, ..patient() }), &server))
        .await;
}

#[tokio::test]
async fn without_discovery_it_starts_at_initialize() {
    let server = server(Era::Both).start().await.unwrap();
    assert_works(&client_with(builder().discovery(false), &server)).await;
    assert_eq!(server.requests()[0].json()["params"]["protocolVersion"], "2025-11-25");
    assert_eq!(server.count(method::DISCOVER), 0);
}

#[tokio::test]
async fn the_era_is_remembered_for_the_url_until_it_fails() {
    for era in [Era::Legacy, Era::HttpSse] {
        let (server, http) = (server(era).start().await.unwrap(), loopback());
        for _ in 0..3 {
            assert_works(&builder().http(&http, &server.url()).unwrap()).await;
        }
        assert_eq!(server.count(method::DISCOVER), 1);
        server.set_era(Era::Modern);
        assert_works(&builder().http(&http, &server.url()).unwrap()).await;
    }
}

#[tokio::test]
async fn follows_a_server_from_any_era_to_any_other() {
    for from in ERAS {
        for to in ERAS {
            let (server, client) = start(server(from)).await;
            assert_works(&client).await;
            server.set_era(to);
            assert_works(&client).await;
            assert_eq!(server.calls().len(), 2, "{from:?} to {to:?}");
        }
    }
}

#[tokio::test]
async fn takes_an_older_revision_that_an_error_offers() {
    let picky = |request: &mcp_testkit::Request| {
        let is_new = request.is(method::DISCOVER)
            || request.json()["params"]["protocolVersion"] == "2025-11-25";
        let error = RpcError::unsupported_version("", &[Revision::V2025_03_26]);
        is_new.then(|| Reply::json(400, error.reply(None)))
    };
    let (_server, client) = start(server(Era::Legacy).script(picky)).await;
    assert_eq!(client.connect(&none()).await.unwrap().revision, Revision::V2025_03_26);
}

#[tokio::test]
async fn names_the_revisions_of_a_server_from_the_future() {
    let data = json!({ "supported": ["2099-01-01"] });
    let error = RpcError { data, ..RpcError::new(RpcError::UNSUPPORTED_VERSION, "no") };
    let future = move |_: &_| Some(Reply::json(400, error.reply(None)));
    let (server, client) = start(server(Era::Modern).script(future)).await;
    assert_says(&client.connect(&none()).await.unwrap_err(), "2099-01-01");
    assert_eq!(server.count(method::INITIALIZE), 0);
}

#[tokio::test]
async fn what_is_no_mcp_server_fails_with_its_status_and_type() {
    for (fault, words) in [
        (Fault::Html(200), "HTTP 200 OK with text/html"),
        (Fault::Html(403), "HTTP 403 Forbidden (text/html)"),
        (Fault::Html(502), "HTTP 502 Bad Gateway (text/html)"),
        (Fault::Text(404), "check the URL's path"),
        (Fault::OtherJson, "not valid JSON-RPC"),
        (Fault::Hangup, "the connection failed"),
        (Fault::Flood("application/json"), "larger than the limit"),
        (Fault::Flood("text/event-stream"), "larger than the limit"),
    ] {
        let server = server(Era::Both).quirk(Quirk::Always(fault)).start().await.unwrap();
        let client = client_with(builder().max_message_bytes(1 << 20), &server);
        let error = write(&client, "echo").await.unwrap_err();
        assert_says(&error, words);
        assert_eq!((error.delivery(), server.count(method::CALL_TOOL)), (Delivery::NotRun, 0));
    }
}

#[tokio::test]
async fn pings_do_not_extend_the_wait_for_an_endpoint() {
    let server = server(Era::HttpSse).quirk(Quirk::PingsWithoutEndpoint).start().await.unwrap();
    let client =
        client_with(builder().timeouts(Timeouts { handshake: SHORT, ..patient() }), &server);
    assert_says(&client.connect(&none()).await.unwrap_err(), "within 200ms");
}

#[tokio::test]
async fn an_endpoint_of_another_origin_gets_nothing() {
    let other = server(Era::Both).start().await.unwrap();
    let endpoint = format!("event: endpoint\ndata: {}\n\n", other.url());
    let foreign = move |_: &_| Some(Reply::new(200, "text/event-stream", endpoint.clone()));
    let (_server, client) = start(server(Era::HttpSse).script(foreign)).await;
    let error = client.connect(&none()).await.unwrap_err();
    assert!(
        matches!(error.kind(), ErrorKind::Malformed(cause) if cause.contains("another origin"))
    );
    assert!(other.requests().is_empty());
}

#[tokio::test]
async fn a_busy_or_unwilling_server_is_not_taken_for_one_of_http_sse() {
    for fault in [Fault::Text(429), Fault::Text(503), Fault::MethodNotFound] {
        let (server, client) = start(server(Era::Legacy).quirk(Quirk::Always(fault))).await;
        client.connect(&none()).await.unwrap_err();
        assert!(server.requests().iter().all(|request| request.method == "POST"), "{fault:?}");
    }
}

#[tokio::test]
async fn a_refusal_that_offers_no_revision_leads_to_the_older_ones() {
    let refusals: [fn() -> Reply; 3] = [
        || Reply::status(400),
        || Reply::json(200, RpcError::new(RpcError::INVALID_PARAMS, "no").reply(None)),
        || Reply::json(200, RpcError::new(-32000, "Unsupported protocol version").reply(None)),
    ];
    for refusal in refusals {
        for newest in [Revision::V2025_06_18, Revision::V2024_11_05] {
            let picky = move |request: &mcp_testkit::Request| {
                let proposed = request.json()["params"]["protocolVersion"].take();
                (proposed.as_str()? > newest.as_str()).then(refusal)
            };
            let (_server, client) = start(server(Era::Legacy).script(picky)).await;
            assert_eq!(client.connect(&none()).await.unwrap().revision, newest);
            assert_works(&client).await;
        }
    }
}

#[tokio::test]
async fn a_revision_that_is_agreed_and_then_refused_leads_to_an_older_one() {
    let picky = |request: &mcp_testkit::Request| {
        (request.header("mcp-protocol-version")? > "2025-06-18")
            .then(|| Reply::new(400, "text/plain", "Bad Request: Unsupported protocol version"))
    };
    let (_server, client) = start(server(Era::Legacy).script(picky)).await;
    assert_eq!(client.connect(&none()).await.unwrap().revision, Revision::V2025_06_18);
    assert_works(&client).await;
}
