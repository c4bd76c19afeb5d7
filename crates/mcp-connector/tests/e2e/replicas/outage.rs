use serde_json::json;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
};

use super::{a_second, order, read};
use crate::support::{Gateway, postgres::new_database, until};

/// A route to `database` on which, while the switch is on, connections go silent for good.
async fn cuttable(database: &str) -> (String, watch::Sender<bool>) {
    let mut url = url::Url::parse(database).unwrap();
    let server = url.socket_addrs(|| None).unwrap()[0];
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
    let (switch, is_cut) = watch::channel(false);
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let (mut server, mut is_cut) =
                (TcpStream::connect(server).await.unwrap(), is_cut.clone());
            tokio::spawn(async move {
                tokio::select! {
                    biased;
                    _ = is_cut.wait_for(|is_cut| *is_cut) => {}
                    _ = tokio::io::copy_bidirectional(&mut client, &mut server) => return,
                }
                std::future::pending().await
            });
        }
    });
    (url.into(), switch)
}

#[tokio::test]
#[ignore = "needs PostgreSQL: cargo xtask interop"]
async fn a_replica_that_is_cut_off_refuses_calls_and_then_recovers_by_itself() {
    let database = new_database().await;
    let (route, cut) = cuttable(&database).await;
    let other = Gateway::builder().replica(&database).start().await;
    let shop = other.with_shop().await;
    let agent = other.key("agent").await;
    let held = order(&agent).await;
    other.key("approver").await.act("approve", &held).await.ok();
    let replica = Gateway::builder().replica(&route).start().await;
    let stranded = replica.also(&agent);
    assert_eq!(read(&stranded).await["status"], "completed");

    cut.send_replace(true);
    a_second().await;
    let (probe, call, write) = tokio::join!(
        stranded.get("/readyz"),
        stranded.post("calls", json!({ "tool": "shop__list_products" })),
        stranded.act("resume", &held),
    );
    assert_eq!([probe.status, call.status, write.status], [503; 3]);
    assert_eq!(stranded.get("/healthz").await.status, 200);
    assert_eq!(shop.calls().len(), 1);
    assert_eq!(read(&agent).await["status"], "completed");

    cut.send_replace(false);
    until("it to be ready", async || (stranded.get("/readyz").await.status == 200).then_some(()))
        .await;
    let resumed = until("the write to run", async || {
        Some(stranded.act("resume", &held).await).filter(|reply| reply.status != 503)
    });
    assert_eq!(resumed.await.ok()["status"], "completed");
    assert_eq!(read(&stranded).await["status"], "completed");
    assert_eq!(other.operator().get("credits").await.ok()["used"], 4);
}
