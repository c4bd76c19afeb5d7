//! Servers that stray from the specification, and work all the same.

use mcp_proto::{ToolReply, method};
use mcp_testkit::{Era, Fault, Outcome, Quirk, Reply, Request};
use mcp_transport::{Call, Delivery};
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn tolerates_each_quirk_in_both_eras() {
    let quirks = [
        Quirk::NotificationStatus(200),
        Quirk::NotificationStatus(204),
        Quirk::GetStream(Fault::Text(404)),
        Quirk::GetStream(Fault::Text(405)),
        Quirk::GetStream(Fault::Text(406)),
        Quirk::GetStream(Fault::Text(200)),
        Quirk::GetStream(Fault::Silence),
        Quirk::OddMediaTypes,
        Quirk::NeedsUserAgent,
        Quirk::TrailingSlash(307, "http"),
        Quirk::TrailingSlash(308, "http"),
        Quirk::TrailingSlash(301, "http"),
        Quirk::RaggedEvents("\n"),
        Quirk::RaggedEvents("\r\n"),
        Quirk::RaggedEvents("\r"),
        Quirk::Compressed("gzip"),
        Quirk::Compressed("br"),
        Quirk::ReplyId(None),
        Quirk::ReplyId(Some(json!(null))),
        Quirk::ReplyId(Some(json!("1"))),
        Quirk::ReplyId(Some(json!("server-error"))),
    ];
    for quirk in quirks {
        for (era, sse) in [(Era::Modern, false), (Era::Legacy, false), (Era::Legacy, true)] {
            println!("{quirk:?} {era:?} {sse}");
            let server = server(era).sse(sse).quirk(quirk.clone()).start().await.unwrap();
            assert_works(&client_with(builder().elicitation(true), &server)).await;
            assert_eq!(server.calls().len(), 1);
        }
    }
}

#[tokio::test]
async fn a_redirect_to_plain_http_stays_on_tls_and_is_remembered() {
    let (server, client) =
        start(server(Era::Modern).tls().quirk(Quirk::TrailingSlash(307, "http"))).await;
    assert_works(&client).await;
    let paths: Vec<_> =
        server.requests().iter().map(|request| request.uri.path().to_owned()).collect();
    assert_eq!(paths, ["/mcp", "/mcp/", "/mcp/", "/mcp/"]);
}

#[tokio::test]
async fn a_redirect_to_another_origin_is_named_and_not_followed() {
    let other = server(Era::Both).start().await.unwrap();
    let location = format!("{}?key=hunter22", other.url());
    let moved = move |_: &_| Some(Reply::status(307).header("location", &location));
    let (_server, client) = start(server(Era::Both).script(moved)).await;
    let error = write(&client, "echo").await.unwrap_err();
    assert_says(&error, &format!("redirects to {}, but", other.url()));
    assert!(other.requests().is_empty());
}

#[tokio::test]
async fn redirects_end_when_they_loop_or_are_turned_off() {
    let looping = |_: &_| Some(Reply::status(307).header("location", "/mcp"));
    let (_server, client) = start(server(Era::Both).script(looping)).await;
    assert_says(&client.connect(&none()).await.unwrap_err(), "too often");

    let server = server(Era::Both).quirk(Quirk::TrailingSlash(307, "http")).start().await.unwrap();
    let client = client_with(builder().follow_redirects(false), &server);
    assert_says(&client.connect(&none()).await.unwrap_err(), "follows no redirects");
    assert!(server.requests().iter().all(|request| request.uri.path() == "/mcp"));
}

#[tokio::test]
async fn a_write_is_not_repeated_for_a_redirect_that_could_follow_its_effect() {
    let see_other = |request: &Request| {
        request.is(method::CALL_TOOL).then(|| Reply::status(303).header("location", "/mcp/"))
    };
    let (server, client) = start(server(Era::Modern).script(see_other)).await;
    assert_eq!(write(&client, "echo").await.unwrap_err().delivery(), Delivery::MayHaveRun);
    assert_eq!(server.count(method::CALL_TOOL), 1);
}

#[tokio::test]
async fn the_cap_applies_after_decoding() {
    for (encoding, sse) in [("gzip", false), ("br", false), ("gzip", true)] {
        let large = || Outcome::text("a".repeat(200_000));
        let server = acting(Era::Modern, large).sse(sse).quirk(Quirk::Compressed(encoding));
        let server = server.start().await.unwrap();
        let error = read(&client_with(builder().max_message_bytes(100_000), &server), "act").await;
        assert_says(&error.unwrap_err(), "limit of 100000 bytes");
        read(&client(&server), "act").await.unwrap();
    }
}

#[tokio::test]
async fn numbers_keep_their_text_both_ways() {
    let numbers = r#"{"id":9007199254740993,"huge":123456789012345678901234567890,"price":1.10}"#;
    for era in ERAS {
        let (server, client) = start(server(era)).await;
        let reply = client.call_tool(Call::read(&tool("echo"), &arguments(numbers))).await;
        let Ok(ToolReply::Complete(result)) = reply else { panic!("{reply:?}") };
        assert_eq!(server.calls()[0].arguments.to_string(), numbers);
        assert!(result.json().ends_with(format!(r#""structuredContent":{numbers}}}"#).as_bytes()));
    }
}

#[tokio::test]
async fn a_reply_may_come_in_a_batch_or_without_its_last_blank_line() {
    let reply = r#"{"jsonrpc":"2.0","id":2,"result":{"content":[]}}"#;
    for (media_type, body) in [
        ("application/json", format!(r#"[{{"jsonrpc":"2.0","method":"log"}},{reply}]"#)),
        ("text/event-stream", format!("data: rubbish\n\ndata: {reply}")),
        ("text/plain", reply.to_owned()),
    ] {
        let script = move |request: &Request| {
            request.is(method::CALL_TOOL).then(|| Reply::new(200, media_type, body.clone()))
        };
        let (_server, client) = start(server(Era::Legacy).script(script)).await;
        assert_eq!(write(&client, "echo").await.unwrap(), json!({ "content": [] }));
    }
}

#[tokio::test]
async fn half_a_surrogate_pair_costs_neither_a_tool_nor_a_result() {
    let cut = |request: &mcp_testkit::Request| {
        let result = match request.json()["method"].as_str()? {
            "tools/list" => r#"{"tools":[{"name":"echo","description":"\ud83d\ude00 \ud83d"}]}"#,
            "tools/call" => r#"{"text":"\ude00 cut"}"#,
            _ => return None,
        };
        Some(mcp_testkit::Reply::json(200, format!(r#"{{"id":1,"result":{result}}}"#)))
    };
    let (_server, client) = start(server(Era::Modern).script(cut)).await;
    assert_eq!(client.list_tools(&none()).await.unwrap().list.tools[0].description, "😀 \u{fffd}");
    assert_eq!(read(&client, "echo").await.unwrap()["text"], "\u{fffd} cut");
}
