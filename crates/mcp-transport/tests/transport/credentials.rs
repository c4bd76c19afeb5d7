//! Tokens, headers, provided arguments, and keeping them out of errors.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering},
};

use async_trait::async_trait;
use http::HeaderMap;
use mcp_proto::{Arguments, Progress, RpcError, method};
use mcp_testkit::{Era, Reply, Request};
use mcp_transport::{
    ArgumentSource, Call, Challenge, Delivery, HeaderSource, Purpose, SourceError, TokenSource,
};
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_requests_headers_go_with_the_handshake_that_it_causes() {
    for era in ERAS {
        let (server, client) = start(server(era).bearer("s3cret")).await;
        let error = write(&client, "echo").await.unwrap_err();
        let header = error.challenge().unwrap().header.as_deref();
        assert_eq!(
            (error.delivery(), header),
            (Delivery::NotRun, Some(r#"Bearer realm="mcp-testkit""#))
        );

        let (anonymous, headers) =
            (server.requests().len(), headers(&[("authorization", "Bearer s3cret")]));
        let (tool, arguments) = (tool("echo"), Arguments::default());
        client.call_tool(Call { headers: &headers, ..Call::new(&tool, &arguments) }).await.unwrap();
        assert!(
            server.requests()[anonymous..].iter().all(|it| it.header("authorization").is_some())
        );
        assert!(write(&client, "echo").await.unwrap_err().challenge().is_some());
        assert_eq!(server.calls().len(), 1);
    }
}

#[derive(Default)]
struct Rotating(AtomicUsize);

#[async_trait]
impl TokenSource for Rotating {
    async fn token(&self) -> Result<Option<String>, SourceError> {
        Ok(Some(format!("token-{}", self.0.load(Ordering::Relaxed))))
    }

    async fn renew(&self, _: &Challenge) -> Result<bool, SourceError> {
        self.0.fetch_add(1, Ordering::Relaxed);
        Ok(true)
    }
}

#[tokio::test]
async fn a_rejected_token_is_renewed_twice_at_most() {
    for era in ERAS {
        let server = server(era).bearer("token-0").start().await.unwrap();
        let source = Arc::new(Rotating::default());
        let client = client_with(builder().token_source(source.clone()), &server);
        write(&client, "echo").await.unwrap();
        server.set_tokens(&["token-1"]);
        write(&client, "echo").await.unwrap();
        server.set_tokens(&["never"]);
        assert_eq!(write(&client, "echo").await.unwrap_err().delivery(), Delivery::NotRun);
        assert_eq!((source.0.load(Ordering::Relaxed), server.calls().len()), (3, 2));
    }
}

struct Application;

#[async_trait]
impl HeaderSource for Application {
    async fn headers(&self, purpose: Purpose<'_>) -> Result<HeaderMap, SourceError> {
        Ok(headers(&[("x-tool", purpose.tool_name.unwrap_or("none"))]))
    }
}

#[async_trait]
impl ArgumentSource for Application {
    async fn arguments(&self, purpose: Purpose<'_>) -> Result<Arguments, SourceError> {
        Ok(arguments(&json!({ "key": purpose.call_id.ok_or("the call has no id")? }).to_string()))
    }
}

#[tokio::test]
async fn sources_have_the_last_word_and_their_failure_sends_nothing() {
    let server = server(Era::Modern).start().await.unwrap();
    let builder =
        builder().header_source(Arc::new(Application)).argument_source(Arc::new(Application));
    let client = client_with(builder, &server);
    let error = write(&client, "echo").await.unwrap_err();
    assert_says(&error, "the call has no id");
    assert_eq!((error.delivery(), server.requests().len()), (Delivery::NotRun, 0));

    let (tool, given) = (tool("echo"), arguments(r#"{"key":"forged","n":1}"#));
    let headers = headers(&[("x-tool", "forged")]);
    let call = Call { call_id: Some("c1"), headers: &headers, ..Call::new(&tool, &given) };
    client.call_tool(call).await.unwrap();
    let call = &server.calls()[0];
    assert_eq!(call.arguments.to_string(), r#"{"n":1,"key":"c1"}"#);
    assert_eq!(call.headers.get_all("x-tool").iter().collect::<Vec<_>>(), ["echo"]);
}

#[tokio::test]
async fn secrets_that_a_server_echoes_stay_out_of_errors() {
    let echoes: [fn(String) -> Reply; 3] = [
        |echo| Reply::new(500, "text/plain", echo),
        |echo| {
            Reply::json(
                200,
                RpcError { data: json!([echo]), ..RpcError::new(1, &echo) }.reply(None),
            )
        },
        |echo| Reply::json(200, json!({ "id": 1, "error": { "code": echo } }).to_string()),
    ];
    for reply in echoes {
        let script = move |request: &Request| {
            let token = &request.header("authorization")?["Bearer ".len()..];
            request
                .is(method::CALL_TOOL)
                .then(|| reply(format!("bad {token} at {}\u{1b}[2J", request.uri)))
        };
        let server = server(Era::Modern).script(script).start().await.unwrap();
        let url = format!("{}?key=secret%2Bquery", server.url());
        let builder = builder().token_source(Arc::new("secret-token".to_owned()));
        let error = write(&builder.http(&loopback(), &url).unwrap(), "echo").await.unwrap_err();
        assert_says(&error, "bad [hidden] at /mcp?key=[hidden]");
        let shown = format!("{error} {error:?}");
        assert!(!shown.contains("secret") && !shown.contains('\u{1b}'), "{shown}");
    }
}

#[tokio::test]
async fn a_token_stays_out_of_progress_and_challenges_and_after_it_is_replaced() {
    let script = |request: &Request| {
        let call = request.is(method::CALL_TOOL).then(|| request.json())?;
        let params = json!({ "progressToken": call["id"], "progress": 1, "message": "as token-0" });
        let progress = json!({ "jsonrpc": "2.0", "method": method::PROGRESS, "params": params });
        let result = json!({ "id": call["id"], "result": { "text": "token-0, token-1" } });
        Some(match request.header("authorization")? {
            "Bearer token-1" => Reply::new(
                200,
                "text/event-stream",
                format!("data:{progress}\n\ndata:{result}\n\n"),
            ),
            other => Reply::status(401).header("www-authenticate", &format!("{other} is stale")),
        })
    };
    let (_server, client) = start(server(Era::Modern).script(script)).await;
    let (tool, arguments, reports) = (tool("echo"), Arguments::default(), Mutex::new(Vec::new()));
    let report = |progress: Progress| reports.lock().unwrap().extend(progress.message);
    let call = async |token| {
        let (headers, progress) = (&headers(&[("authorization", token)]), Some(&report as _));
        client.call_tool(Call { headers, progress, ..Call::new(&tool, &arguments) }).await
    };
    let error = call("Bearer token-0").await.unwrap_err();
    assert_eq!(error.challenge().unwrap().header.as_deref(), Some("Bearer [hidden] is stale"));
    assert_eq!(result(call("Bearer token-1").await.unwrap())["text"], "[hidden], [hidden]");
    assert_eq!(*reports.lock().unwrap(), ["as [hidden]"]);
}
