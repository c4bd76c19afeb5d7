use std::sync::Arc;

use mcp_testkit::{Outcome, Reply, Server, TestTool, eventually};
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::a_second;
use crate::support::{Gateway, Rest, postgres::new_database, until};

async fn replica(database: &str) -> Gateway {
    Gateway::builder().replica(database).start().await
}

#[tokio::test]
#[ignore = "needs PostgreSQL: cargo xtask interop"]
async fn a_build_is_done_by_one_replica_and_taken_over_if_that_dies() {
    let database = new_database().await;
    let mut first = replica(&database).await;
    let silent = Server::builder().script(|request| request.is("tools/list").then(Reply::silence));
    let shop = silent.tools(mcp_testkit::shop()).start().await.unwrap();
    first.operator().post("connectors", json!({ "name": "shop", "url": shop.url() })).await.ok();
    eventually(|| shop.count("tools/list") == 1).await;
    let (second, _third) = tokio::join!(replica(&database), replica(&database));
    a_second().await;
    assert_eq!(shop.count("tools/list"), 1);

    first.kill().await;
    shop.set_script(|_| None);
    assert_eq!(second.operator().built("shop").await["state"], "ready");
    let notices = second.operator().get("notices").await.ok();
    assert_eq!(notices["notices"].as_array().unwrap().len(), 1);
}

/// A write that has been approved, on a server that answers it when `finish` is signalled.
async fn slow_write(gateway: &Gateway, finish: &Arc<Notify>) -> (Server, Rest, Value) {
    let finish = finish.clone();
    let tool = TestTool::named("send_email", move |_| {
        let finish = finish.clone();
        Outcome::later(async move {
            finish.notified().await;
            Outcome::text("sent")
        })
    });
    let server = Server::builder().tool(tool).start().await.unwrap();
    gateway.connect(json!({ "name": "mail", "url": server.url() })).await;
    gateway.operator().allow_writes(&["mail.*"]).await;
    let agent = gateway.key("agent").await;
    let held = agent.call("mail__send_email", json!({})).await;
    gateway.key("approver").await.act("approve", &held).await.ok();
    (server, agent, held)
}

#[tokio::test]
#[ignore = "needs PostgreSQL: cargo xtask interop"]
async fn a_write_whose_replica_dies_ends_unknown_and_is_not_sent_again() {
    let database = new_database().await;
    let (mut first, second) = tokio::join!(replica(&database), replica(&database));
    let (server, agent, held) = slow_write(&first, &Arc::default()).await;
    tokio::select! {
        reply = agent.act("resume", &held) => panic!("{reply:?}"),
        () = eventually(|| server.calls().len() == 1) => {}
    }
    first.kill().await;
    a_second().await;
    assert_eq!(second.also(&agent).act("resume", &held).await.ok()["status"], "outcomeUnknown");
    assert_eq!(server.calls().len(), 1);
    assert_eq!(second.operator().get("credits").await.ok()["used"], 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: cargo xtask interop"]
async fn a_replica_that_is_told_to_stop_finishes_its_write() {
    let (database, finish) = (new_database().await, Arc::default());
    let (mut first, second) = tokio::join!(replica(&database), replica(&database));
    let (server, agent, held) = slow_write(&first, &finish).await;
    let stop = async {
        eventually(|| server.calls().len() == 1).await;
        first.terminate();
        let draining = async || first.log().contains("stopping").then_some(());
        until("the drain to begin", draining).await;
        finish.notify_one();
    };
    assert_eq!(tokio::join!(agent.act("resume", &held), stop).0.ok()["output"], "sent");
    assert!(first.ended().await.success());
    a_second().await;
    assert_eq!(second.also(&agent).act("resume", &held).await.ok()["output"], "sent");
    assert_eq!(server.calls().len(), 1);
}
