//! A database that goes back, as after a failover to a standby that lagged.

use std::time::Duration;

use serde_json::json;
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::a_second;
use crate::support::{Gateway, Reply, Rest, postgres::new_database, until};

/// Runs statements about `database`, which they call `@`, while nobody else can use it.
async fn alone_with(database: &str, statements: &[&str]) {
    let (server, name) = database.rsplit_once('/').unwrap();
    let mut connection = PgConnection::connect(&format!("{server}/postgres")).await.unwrap();
    let close = [
        "ALTER DATABASE @ ALLOW_CONNECTIONS false",
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = '@'",
    ];
    let open = ["ALTER DATABASE @ ALLOW_CONNECTIONS true"];
    for statement in [&close, statements, &open].concat() {
        let statement = sqlx::raw_sql(AssertSqlSafe(statement.replace("@", name)));
        statement.execute(&mut connection).await.unwrap();
    }
}

async fn copy(database: &str) {
    alone_with(database, &["CREATE DATABASE @_copy TEMPLATE @"]).await;
}

async fn go_back(database: &str) {
    let swap = ["DROP DATABASE @ WITH (FORCE)", "ALTER DATABASE @_copy RENAME TO @"];
    alone_with(database, &swap).await;
    a_second().await;
}

/// A connection that was cut may fail the request that next uses it.
async fn insist(request: impl AsyncFn() -> Reply) -> Reply {
    until("the database", async || Some(request().await).filter(|reply| reply.status != 503)).await
}

async fn read(agent: &Rest) -> Reply {
    insist(async || agent.post("calls", json!({ "tool": "shop__list_products" })).await).await
}

#[tokio::test]
#[ignore = "needs PostgreSQL: cargo xtask interop"]
async fn a_revocation_and_the_kill_switch_hold_on_every_replica_after_the_database_goes_back() {
    let database = new_database().await;
    let start = || Gateway::builder().replica(&database).start();
    let (a, b) = tokio::join!(start(), start());
    let (_shop, operator, agent) = (a.with_shop().await, a.operator(), a.key("agent").await);
    let issue = async || {
        let new = json!({ "name": "a", "role": "agent" });
        let issued = insist(async || operator.post("keys", new.clone()).await).await.ok();
        (b.client(issued["key"].as_str().unwrap()), issued["id"].as_str().unwrap().to_owned())
    };
    let (revoked, id) = issue().await;
    copy(&database).await;
    for _ in 0..10 {
        issue().await;
    }
    let (lost, _) = issue().await;
    for key in [&b.also(&agent), &revoked, &lost] {
        assert_eq!(read(key).await.ok()["status"], "completed");
    }

    go_back(&database).await;
    insist(async || operator.delete(&format!("keys/{id}")).await).await.ok();
    insist(async || operator.patch("", json!({ "killSwitch": true })).await).await.ok();
    a_second().await;
    for replica in [&b, &a] {
        assert_eq!(read(&replica.also(&agent)).await.ok()["gate"], "kill_switch");
        assert_eq!(read(&replica.also(&revoked)).await.status, 401);
        assert_eq!(read(&replica.also(&lost)).await.status, 401);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: cargo xtask interop"]
async fn credits_whose_lease_the_database_has_lost_are_given_up() {
    let database = new_database().await;
    let plans = "plans.none = { features = ['custom_mcp'], credits = 0 }";
    let start = || Gateway::builder().config(plans).replica(&database).start();
    let (a, b) = tokio::join!(start(), start());
    let (_shop, operator) = (a.with_shop().await, a.operator());
    let agent = b.also(&a.key("agent").await);
    operator.patch("", json!({ "plan": "none" })).await.ok();
    copy(&database).await;
    // No setting changes from here on, so the versions alone show nothing.
    let top_up = json!({ "amount": 1_000_000 });
    insist(async || operator.post("credits", top_up.clone()).await).await.ok();
    assert_eq!(read(&agent).await.ok()["status"], "completed");

    // Slowly enough to leave most of the block, and too often for it to be given back as idle.
    let reading = async {
        for _ in 0..300 {
            if read(&agent).await.ok()["gate"] == "credits" {
                return;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        panic!("reads go on, on credits that the pool does not have");
    };
    tokio::join!(go_back(&database), reading);
}
