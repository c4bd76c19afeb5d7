//! Real servers on the official SDKs.

use std::time::Duration;

use mcp_proto::{Arguments, Revision};
use mcp_testkit::peers::{Peer, Program, Sdk};
use mcp_transport::{Call, Client, ClientBuilder, Command, Transport};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::*;

const NOTES: [(Sdk, Revision); 3] = [
    (Sdk::Python1, Revision::LATEST_LEGACY),
    (Sdk::Python2, Revision::LATEST),
    (Sdk::TypeScript2, Revision::LATEST),
];

fn over_http(builder: ClientBuilder, peer: &Peer) -> Client {
    builder.elicitation(true).http(&loopback(), &peer.url()).unwrap()
}

fn over_stdio(builder: ClientBuilder, peer: &Program) -> Client {
    let (program, args, env) = (peer.program.clone(), peer.args.clone(), peer.env.clone());
    builder.elicitation(true).stdio(Command { program, args, env, cwd: None })
}

/// Writes a note, and reads all that the server has.
async fn add_note(client: &Client, text: &str) -> Value {
    let tools = client.list_tools(&none()).await.unwrap().list;
    assert_eq!(tools.set_aside, []);
    let tool = tools.tools.iter().find(|tool| tool.name == "create_note").unwrap();
    let arguments = arguments(&json!({ "text": text }).to_string());
    result(client.call_tool(Call::new(tool, &arguments)).await.unwrap());
    read(client, "list_notes").await.unwrap()["structuredContent"]["notes"].take()
}

fn notes_written(calls: std::io::Result<Vec<Value>>) -> usize {
    calls.unwrap().iter().filter(|call| call["name"] == "create_note").count()
}

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn streamable_http_works_across_a_restart() {
    for (sdk, revision) in NOTES {
        let mut peer = Peer::http(sdk).await.unwrap();
        let client = over_http(builder(), &peer);
        assert_eq!(client.connect(&none()).await.unwrap().revision, revision);
        assert_eq!(add_note(&client, " héllo\n").await, json!([" héllo\n"]));
        peer.restart().await.unwrap();
        assert_eq!(add_note(&client, "again").await, json!(["again"]));
        assert_eq!(notes_written(peer.calls()), 2);
    }
}

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn http_sse_works_across_a_restart() {
    for sdk in [Sdk::Python1, Sdk::Python2] {
        let mut peer = Peer::sse(sdk).await.unwrap();
        let client = over_http(builder(), &peer);
        assert_eq!(client.connect(&none()).await.unwrap().transport, Transport::HttpSse);
        assert_eq!(add_note(&client, "one").await, json!(["one"]));
        peer.restart().await.unwrap();
        assert_eq!(add_note(&client, "two").await, json!(["two"]));
        assert_eq!(notes_written(peer.calls()), 2);
    }
}

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn stdio_works_even_if_the_server_starts_slower_than_the_probe() {
    for (sdk, revision) in NOTES {
        let peer = Program::stdio(sdk).unwrap();
        let client = over_stdio(builder(), &peer);
        assert_eq!(client.connect(&none()).await.unwrap().revision, revision);
        assert_eq!(add_note(&client, "one").await, json!(["one"]));
        let hasty = mcp_transport::Timeouts { probe: Duration::from_millis(1), ..patient() };
        assert_eq!(
            add_note(&over_stdio(builder().timeouts(hasty), &peer), "two").await,
            json!(["two"])
        );
        assert_eq!(notes_written(peer.calls()), 2);
    }
}

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn a_write_runs_once_after_its_session_has_expired() {
    for sdk in [Sdk::Python1, Sdk::Python2] {
        let peer = Peer::with_expiring_sessions(sdk).await.unwrap();
        let client = builder().discovery(false).http(&loopback(), &peer.url()).unwrap();
        client.connect(&none()).await.unwrap();
        tokio::time::sleep(Duration::from_millis(2500)).await;
        let (tool, arguments) = (tool("create_note"), arguments(r#"{"text":"late"}"#));
        result(client.call_tool(Call::new(&tool, &arguments)).await.unwrap());
        tokio::time::sleep(Duration::from_millis(2500)).await;
        assert_eq!(
            read(&client, "list_notes").await.unwrap()["structuredContent"]["notes"],
            json!(["late"])
        );
    }
}

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn a_legacy_question_and_progress_come_through_on_every_transport() {
    let (http, sse) =
        (Peer::http(Sdk::Python1).await.unwrap(), Peer::sse(Sdk::Python1).await.unwrap());
    let stdio = Program::stdio(Sdk::Python1).unwrap();
    for client in
        [over_http(builder(), &http), over_http(builder(), &sse), over_stdio(builder(), &stdio)]
    {
        let seen = Mutex::new(Vec::new());
        let report =
            |progress: mcp_proto::Progress| seen.lock().push((progress.progress, progress.total));
        let (tool, arguments) = (tool("create_dictated_note"), Arguments::default());
        let call = Call { progress: Some(&report), ..Call::new(&tool, &arguments) };
        let question = asked(client.call_tool(call).await.unwrap());
        assert_eq!(*seen.lock(), [(1.0, Some(2.0))]);
        let reply = answer(&client, &tool.name, &question, json!({ "text": "dictated" })).await;
        assert_eq!(result(reply.unwrap())["structuredContent"], json!({ "count": 1 }));
    }
}

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn a_modern_server_announces_a_new_tool() {
    let peer = Peer::http(Sdk::TypeScript2).await.unwrap();
    let (watcher, writer, headers) =
        (over_http(builder(), &peer), over_http(builder(), &peer), none());
    assert_eq!(names(&watcher).await.len(), 2);
    let write_later = async {
        tokio::time::sleep(Duration::from_millis(500)).await;
        add_note(&writer, "first").await
    };
    tokio::join!(watcher.tools_changed(&headers), write_later).0.unwrap();
    assert_eq!(names(&watcher).await.len(), 3);
    let legacy_only = over_http(builder().discovery(false), &peer);
    assert_says(&legacy_only.connect(&headers).await.unwrap_err(), "-32022");
}

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn server_everything_works_on_every_transport() {
    let (http, sse) =
        (Peer::http(Sdk::Everything).await.unwrap(), Peer::sse(Sdk::Everything).await.unwrap());
    let stdio = Program::stdio(Sdk::Everything).unwrap();
    for client in
        [over_http(builder(), &http), over_http(builder(), &sse), over_stdio(builder(), &stdio)]
    {
        let list = client.list_tools(&none()).await.unwrap().list;
        assert!(list.tools.len() > 10 && list.set_aside.is_empty());
        let reply =
            client.call_tool(Call::new(&tool("get-sum"), &arguments(r#"{"a":2,"b":3}"#))).await;
        assert_eq!(result(reply.unwrap())["content"][0]["text"], "The sum of 2 and 3 is 5.");

        let name = "trigger-elicitation-request";
        let question =
            asked(client.call_tool(Call::new(&tool(name), &Arguments::default())).await.unwrap());
        let reply = answer(&client, name, &question, json!({ "name": "Ada" })).await;
        assert_says(&result(reply.unwrap()), "Ada");
    }
}
