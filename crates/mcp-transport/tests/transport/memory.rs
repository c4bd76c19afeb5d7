//! The room for replies that are still arriving.

use bytes::Bytes;
use futures_util::{StreamExt, future::select_all, stream};
use mcp_testkit::{Era, Outcome, Reply, Server, TestTool};
use mcp_transport::{Client, Delivery, Guard, HttpClient};

use crate::support::*;

const SHARE: usize = 1 << 20;

/// `stall` sends nearly a share and never ends. `large` sends as much, and ends.
async fn stalling(http: &HttpClient, media_type: &'static str) -> (Server, Client) {
    let stall = move |request: &mcp_testkit::Request| {
        let start = stream::iter([Ok(Bytes::from(vec![b'x'; SHARE]))]);
        (request.headers.get("mcp-name")? == "stall")
            .then(|| Reply::stream(media_type, start.chain(stream::pending())))
    };
    let large = TestTool::named("large", |_| Outcome::text("x".repeat(SHARE)));
    let server = server(Era::Modern).tool(large).script(stall).start().await.unwrap();
    let client = builder().http(http, &server.url()).unwrap();
    (server, client)
}

#[tokio::test]
async fn replies_share_a_limit_for_their_tenant_and_one_for_all() {
    for media_type in ["application/json", "text/event-stream"] {
        let http = HttpClient::builder(Guard::allowing_loopback()).reply_memory(2 * SHARE).build();
        let mut peers = Vec::new();
        for tenant in ["a", "a", "b", "c", "bystander"] {
            peers.push(stalling(&http.for_tenant(tenant), media_type).await);
        }
        for (callees, limit) in [(&[0, 1][..], SHARE), (&[1, 2, 3], 2 * SHARE)] {
            let calls = callees.iter().map(|at| Box::pin(read(&peers[*at].1, "stall")));
            let (first, _, others) = select_all(calls).await;
            let error = first.unwrap_err();
            assert_says(&error, &format!("fill the limit of {limit} bytes"));
            assert_eq!(error.delivery(), Delivery::MayHaveRun);
            read(&peers[4].1, "echo").await.unwrap();
            drop(others);
            read(&peers[0].1, "large").await.unwrap();
        }
    }
}
