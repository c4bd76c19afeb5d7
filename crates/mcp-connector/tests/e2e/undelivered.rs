//! A call that never reached its server is free, and a process that hangs is replaced.

use mcp_proto::method;
use mcp_testkit::{Era, Reply, Request, Server, eventually};
use serde_json::{Value, json};

use crate::support::{Gateway, until};

#[tokio::test]
async fn a_read_whose_caller_hangs_up_during_the_handshake_is_free() {
    let shop = Server::builder().era(Era::Legacy).tools(mcp_testkit::shop()).start().await.unwrap();
    let gateway = Gateway::start().await;
    gateway.connect(json!({ "name": "shop", "url": shop.url() })).await;
    let operator = gateway.operator();
    // A user who is new to the connector needs a session of their own.
    let agent = operator.issue(json!({ "name": "a", "role": "agent", "user": "ann" })).await;
    shop.set_script(|request: &Request| request.is(method::INITIALIZE).then(Reply::silence));
    let handshakes = shop.count(method::INITIALIZE);
    tokio::select! {
        _ = agent.call("shop__list_products", json!({})) => panic!("the server never answers"),
        () = eventually(|| shop.count(method::INITIALIZE) > handshakes) => {}
    }
    let entry = until("the entry", async || {
        let entries = operator.get("ledger?user=ann").await.ok()["entries"].take();
        entries.as_array()?.iter().find(|entry| entry["tool"].is_string()).cloned()
    })
    .await;
    assert_eq!((&entry["outcome"], &entry["credits"]), (&json!("failed"), &json!(0)));
    assert_eq!(operator.get("credits").await.ok()["used"], 0);
}

/// Each tool answers with the process's id. After `get_last`, the process reads no more.
const HANGING_SERVER: &str = r#"
reply() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
while read -r line; do
  id=${line#*\"id\":}; id=${id%%,*}
  case $line in
    *server/discover*) reply '"error":{"code":-32601,"message":"unknown"}' ;;
    *'"initialize"'*) reply '"result":{"protocolVersion":"2025-06-18"}' ;;
    *tools/list*) reply '"result":{"tools":[{"name":"get_last","description":"Get the last note."},{"name":"list_notes","description":"List the notes."},{"name":"delete_note","description":"Delete a note."}]}' ;;
    *tools/call*) reply "\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"pid $$\"}]}" ;;
  esac
  case $line in *get_last*) exec sleep 100 ;; esac
done
"#;

#[cfg(target_os = "linux")]
#[tokio::test]
async fn calls_that_a_hung_process_never_read_are_given_back_and_it_is_replaced() {
    let builder = Gateway::builder();
    let script = builder.home.write("hanging.sh", HANGING_SERVER);
    let config = format!("[connectors.s]\ncommand = 'sh'\nargs = [{script:?}]\ntimeoutSeconds = 3");
    let gateway = builder.config(config).start().await;
    let (operator, agent) = (gateway.operator(), gateway.key("agent").await);
    operator.built("s").await;
    operator.allow_writes(&["s.delete_note"]).await;
    let write = agent.call("s__delete_note", json!({})).await;
    gateway.key("approver").await.act("approve", &write).await.ok();
    let hung = agent.call("s__get_last", json!({})).await["output"].take();

    let (read, resumed) =
        tokio::join!(agent.call("s__list_notes", json!({})), agent.act("resume", &write));
    assert_eq!([&read["status"], &resumed.ok()["status"]], ["failed", "failed"]);
    assert_eq!(operator.get("credits").await.ok()["used"], 1);

    let is_completed = |call: &Value| call["status"] == "completed";
    let next = async || Some(agent.call("s__list_notes", json!({})).await).filter(is_completed);
    assert_ne!(until("a new process", next).await["output"], hung);
    assert!(is_completed(&agent.act("resume", &write).await.ok()));
}
