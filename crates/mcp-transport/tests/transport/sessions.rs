//! Legacy sessions.

use futures_util::future::join_all;
use mcp_proto::{RpcError, method};
use mcp_testkit::{Era, Quirk, Reply, Request, eventually};
use mcp_transport::{Call, Delivery};

use crate::support::*;

#[tokio::test]
async fn one_new_session_serves_all_calls_that_found_the_old_one_expired() {
    for builder in [server(Era::Legacy), server(Era::Legacy).quirk(Quirk::ExpiredSessionIs400)] {
        let (server, client) = start(builder).await;
        client.connect(&none()).await.unwrap();
        server.expire_sessions();
        let reads = join_all((0..10).map(|_| read(&client, "echo")));
        let writes = join_all((0..10).map(|_| write(&client, "echo")));
        let (reads, writes) = tokio::join!(reads, writes);
        assert!(reads.iter().chain(&writes).all(Result::is_ok), "{reads:?} {writes:?}");
        assert_eq!((server.count(method::INITIALIZE), server.calls().len()), (2, 20));
    }
}

#[tokio::test]
async fn a_write_never_goes_to_a_session_that_has_expired() {
    for era in [Era::Legacy, Era::HttpSse] {
        let (server, client) = start(server(era)).await;
        client.connect(&none()).await.unwrap();
        server.expire_sessions();
        write(&client, "echo").await.unwrap();
        assert_eq!(server.count(method::CALL_TOOL), 1);
    }
}

#[tokio::test]
async fn an_expiry_in_answer_to_a_write_leaves_doubt() {
    let expired = |request: &Request| {
        let error = RpcError::new(-32001, "Session not found");
        request.is(method::CALL_TOOL).then(|| Reply::json(404, error.reply(None)))
    };
    let (server, client) = start(server(Era::Legacy).script(expired)).await;
    let error = write(&client, "echo").await.unwrap_err();
    assert_eq!((error.delivery(), server.count(method::CALL_TOOL)), (Delivery::MayHaveRun, 1));
}

#[tokio::test]
async fn a_server_without_ping_still_takes_writes() {
    for status in [200, 400, 404, 500] {
        let no_ping = move |request: &Request| {
            let error = RpcError::new(RpcError::METHOD_NOT_FOUND, "Method not found");
            request.is(method::PING).then(|| Reply::json(status, error.reply(None)))
        };
        let (server, client) = start(server(Era::Legacy).script(no_ping)).await;
        assert_works(&client).await;
        assert_eq!(server.count(method::CALL_TOOL), 1);
    }
}

#[tokio::test]
async fn each_client_has_its_own_session_and_ends_it() {
    let (server, first) = start(server(Era::Legacy)).await;
    let second = client_with(builder().elicitation(true), &server);
    tokio::join!(assert_works(&first), assert_works(&second));
    assert_eq!(server.sessions(), 2);
    first.close().await;
    assert_eq!(server.sessions(), 1);
    drop(second);
    eventually(|| server.sessions() == 0).await;
}

#[tokio::test]
async fn calls_that_wait_for_one_handshake_share_its_failure() {
    let (server, client) = start(server(Era::Legacy).script(|_| Some(Reply::status(503)))).await;
    let calls = join_all((0..20).map(|_| read(&client, "echo"))).await;
    assert!(calls.iter().all(Result::is_err));
    assert_eq!(server.count(method::INITIALIZE), 1);
    server.set_script(|_| None);
    assert_works(&client).await;
}

#[tokio::test]
async fn a_balancers_cookie_comes_back_within_its_session_only() {
    let opened = std::sync::atomic::AtomicUsize::new(0);
    let balancer = move |request: &Request| {
        if request.is(method::INITIALIZE) {
            let node = opened.fetch_add(1, std::sync::atomic::Ordering::Relaxed).to_string();
            let result = r#"{"id":1,"result":{"protocolVersion":"2025-06-18"}}"#;
            let cookie = format!("node={node}; Path=/; HttpOnly");
            return Some(
                Reply::json(200, result)
                    .header("mcp-session-id", &node)
                    .header("set-cookie", &cookie),
            );
        }
        let cookies = format!("own=1; node={}", request.header("mcp-session-id")?);
        Some(match request.header("cookie") == Some(&cookies) && !request.is(method::LIST_TOOLS) {
            true => Reply::json(200, r#"{"id":1,"result":{}}"#).header("set-cookie", "own=2"),
            false => Reply::new(404, "text/plain", "Session not found"),
        })
    };
    let (server, client) = start(server(Era::Legacy).script(balancer)).await;
    let (headers, tool, arguments) =
        (&headers(&[("cookie", "own=1")]), tool("echo"), arguments("{}"));
    for _ in 0..2 {
        client.call_tool(Call { headers, ..Call::new(&tool, &arguments) }).await.unwrap();
        // The balancer loses the session, so the next call opens another.
        client.list_tools(headers).await.unwrap_err();
    }
    let mut openings = server.requests().into_iter().filter(|it| it.is(method::INITIALIZE));
    assert!(openings.all(|request| request.header("cookie") == Some("own=1")));
}
