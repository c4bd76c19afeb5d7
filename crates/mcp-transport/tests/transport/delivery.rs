//! A write is sent at most once, and its error says whether it ran.

use mcp_proto::{Arguments, RpcError, method};
use mcp_testkit::{Era, Fault, Outcome, Quirk, Reply, Request, eventually};
use mcp_transport::{Call, Delivery, Sent, Timeouts};

use crate::support::*;

#[tokio::test]
async fn a_write_that_loses_its_connection_is_never_sent_again() {
    for era in ERAS {
        for builder in
            [acting(era, || Outcome::Hangup), acting(era, || Outcome::Hangup).sse(true).tls()]
        {
            let (server, client) = start(builder).await;
            assert_works(&client).await;
            assert_eq!(write(&client, "act").await.unwrap_err().delivery(), Delivery::MayHaveRun);
            assert_works(&client).await;
            assert_eq!(server.calls().iter().filter(|call| call.name == "act").count(), 1);
        }
    }
}

#[tokio::test]
async fn a_read_that_loses_a_pooled_connection_is_sent_once_more() {
    let (server, client) = start(acting(Era::Modern, || Outcome::Hangup)).await;
    client.connect(&none()).await.unwrap();
    assert_eq!(read(&client, "act").await.unwrap_err().delivery(), Delivery::MayHaveRun);
    assert_eq!(server.calls().len(), 2);
}

#[tokio::test]
async fn each_answer_to_a_write_has_its_delivery() {
    fn rpc(status: u16) -> Reply {
        Reply::json(status, RpcError::new(RpcError::INTERNAL_ERROR, "boom").reply(None))
    }
    fn scope() -> Reply {
        Reply::status(403).header("www-authenticate", r#"Bearer error="insufficient_scope""#)
    }
    let answers: [(fn() -> Reply, _); 11] = [
        (|| Reply::status(401), Delivery::NotRun),
        (scope, Delivery::NotRun),
        (|| rpc(200), Delivery::Answered),
        (|| rpc(500), Delivery::Answered),
        (|| rpc(504), Delivery::MayHaveRun),
        (|| Reply::status(202), Delivery::MayHaveRun),
        (|| Reply::status(403), Delivery::MayHaveRun),
        (|| Reply::status(404), Delivery::MayHaveRun),
        (|| Reply::status(429), Delivery::MayHaveRun),
        (|| Fault::Html(502).reply(), Delivery::MayHaveRun),
        (|| Reply::json(200, r#"{"jsonrpc":"2.0","id":2,"res"#), Delivery::MayHaveRun),
    ];
    for era in [Era::Modern, Era::Legacy] {
        for (reply, delivery) in answers {
            let script = move |request: &Request| request.is(method::CALL_TOOL).then(reply);
            let (server, client) = start(server(era).script(script)).await;
            let error = write(&client, "echo").await.unwrap_err();
            assert_eq!(
                (error.delivery(), server.count(method::CALL_TOOL)),
                (delivery, 1),
                "{error}"
            );
        }
    }
}

#[tokio::test]
async fn a_deadline_in_the_handshake_means_that_nothing_ran() {
    let server = server(Era::Both).quirk(Quirk::Always(Fault::Silence)).start().await.unwrap();
    let client = client_with(builder().timeouts(Timeouts { call: SHORT, ..patient() }), &server);
    let error = write(&client, "echo").await.unwrap_err();
    assert_says(&error, "within 200ms");
    assert_eq!(error.delivery(), Delivery::NotRun);
}

#[tokio::test]
async fn a_deadline_after_the_send_leaves_doubt_and_cancels() {
    let server = acting(Era::Modern, Outcome::stall).start().await.unwrap();
    let client = client_with(builder().timeouts(Timeouts { call: SHORT, ..patient() }), &server);
    client.connect(&none()).await.unwrap();
    assert_eq!(read(&client, "act").await.unwrap_err().delivery(), Delivery::MayHaveRun);
    eventually(|| server.cancellations() == server.calls().len()).await;
}

#[tokio::test]
async fn a_stream_that_dies_is_resumed_in_the_legacy_era_only() {
    let twice =
        || Outcome::Interrupt(Box::new(Outcome::Interrupt(Box::new(Outcome::text("done")))));
    let (server, client) = start(acting(Era::Legacy, twice)).await;
    assert_eq!(write(&client, "act").await.unwrap()["content"][0]["text"], "done");
    assert_eq!(server.count(method::CALL_TOOL), 1);

    let (server, client) = start(acting(Era::Modern, twice)).await;
    assert_eq!(write(&client, "act").await.unwrap_err().delivery(), Delivery::MayHaveRun);
    assert!(server.requests().iter().all(|request| request.method == "POST"));
}

#[tokio::test]
async fn a_401_on_resuming_does_not_pass_for_proof_that_nothing_ran() {
    let interrupted = || Outcome::Interrupt(Box::new(Outcome::text("done")));
    let server = acting(Era::Legacy, interrupted).quirk(Quirk::GetStream(Fault::Text(401)));
    let (_server, client) = start(server).await;
    let error = write(&client, "act").await.unwrap_err();
    assert_eq!((error.delivery(), error.challenge()), (Delivery::MayHaveRun, None));
}

#[tokio::test]
async fn a_caller_that_gives_up_can_tell_whether_its_call_left() {
    for (silent_at, has_left) in [(method::INITIALIZE, false), (method::CALL_TOOL, true)] {
        let script = move |request: &Request| request.is(silent_at).then(Reply::silence);
        let (server, client) = start(server(Era::Legacy).script(script)).await;
        let (tool, arguments, sent) = (tool("echo"), Arguments::default(), Sent::default());
        tokio::select! {
            _ = client.call_tool(Call { sent: Some(&sent), ..Call::read(&tool, &arguments) }) => {
                panic!("the server never answers")
            }
            () = eventually(|| server.count(silent_at) == 1) => {}
        }
        assert_eq!(sent.get(), has_left);
    }
}
