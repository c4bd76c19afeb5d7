//! What requests with made-up credentials cost the database.

use std::{sync::Arc, time::Instant};

use connector_service::limits::RECHECK_INTERVAL;
use futures_util::future::join_all;
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::Mutex,
};

use crate::support::{Gateway, postgres::new_database};

/// A route to `database`, and each message that has been sent along it.
async fn recorded(database: &str) -> (String, Arc<Mutex<Vec<String>>>) {
    let mut url = url::Url::parse(database).unwrap();
    let server = url.socket_addrs(|| None).unwrap()[0];
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
    let messages = Arc::<Mutex<Vec<String>>>::default();
    let record = messages.clone();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (mut asked, mut to_client) = client.into_split();
            let (mut answered, mut to_server) =
                TcpStream::connect(server).await.unwrap().into_split();
            tokio::spawn(async move { tokio::io::copy(&mut answered, &mut to_client).await });
            let (record, mut buffer) = (record.clone(), vec![0; 1 << 16]);
            tokio::spawn(async move {
                while let Ok(read @ 1..) = asked.read(&mut buffer).await {
                    record.lock().await.push(String::from_utf8_lossy(&buffer[..read]).into());
                    let _ = to_server.write_all(&buffer[..read]).await;
                }
            });
        }
    });
    (url.into(), messages)
}

#[tokio::test]
#[ignore = "needs PostgreSQL: cargo xtask interop"]
async fn made_up_workspaces_and_keys_cost_no_query_of_their_own() {
    let (route, messages) = recorded(&new_database().await).await;
    let gateway = Gateway::builder().replica(&route).start().await;
    let stranger = gateway.client("");
    let present = async |secret: String| {
        let mut stranger = stranger.clone();
        stranger.key = secret;
        stranger.get("tools").await.problem(401);
    };
    messages.lock().await.clear();
    let start = Instant::now();
    for round in 0..10 {
        let secrets = (0..30).flat_map(|n| {
            let name = format!("madeup{round}x{n}");
            [format!("mcpc_{name}_00"), format!("mcps_{name}_00"), format!("mcpc_default_{name}")]
        });
        join_all(secrets.map(&present)).await;
    }
    // The replica's periodic work is allowed for with as much again.
    let allowed = 50 + 2 * start.elapsed().div_duration_f64(RECHECK_INTERVAL) as usize;
    let sent = messages.lock().await.len();
    assert!(sent <= allowed, "{sent} messages, and {allowed} are allowed");

    let login = json!({ "workspace": "madeup", "email": "ann@example.com", "password": "a guess" });
    for status in [[401; 10].as_slice(), &[429]].concat() {
        stranger.post("/v1/sessions", login.clone()).await.problem(status);
    }
    let messages = messages.lock().await;
    assert!(!messages.iter().any(|it| it.contains("madeup") || it.contains("attempts")));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: cargo xtask interop"]
async fn a_workspace_and_key_from_another_replica_work_at_once_though_just_found_missing() {
    let database = new_database().await;
    let start = || Gateway::builder().replica(&database).start();
    let (a, b) = tokio::join!(start(), start());
    for name in (0..10).map(|n| format!("w{n}")) {
        b.client(&format!("mcpc_{name}_00")).get("tools").await.problem(401);
        a.operator().post("/v1/workspaces", json!({ "name": name })).await.ok();
        let new = json!({ "name": "a", "role": "agent" });
        let agent = a.operator().in_workspace(&name).issue(new).await;
        b.also(&agent).in_workspace(&name).get("credits").await.ok();
    }
}
