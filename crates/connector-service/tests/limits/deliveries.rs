//! Mail servers and webhooks that hang, fail, or answer with too much.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use async_trait::async_trait;
use connector_adapters::StandardWebhooks;
use connector_service::{Caller, Paging, Workspace, limits::*, ports::*};
use futures_util::future::join_all;
use jiff::Timestamp;
use mcp_testkit::{Fault, Server};
use mcp_transport::{Guard, HttpClient};
use serde_json::json;
use url::Url;

use crate::{
    clock::{MINUTE, SECOND, skip},
    rig::{Barrier, Rig, built, from, says, until},
    servers::server,
};

#[async_trait]
impl Mailer for Barrier {
    async fn send(&self, mail: Mail<'_>) -> Result<(), DeliveryError> {
        self.pass(mail.to).await;
        Ok(())
    }
}

#[async_trait]
impl WebhookSender for Barrier {
    fn check(&self, _: &Url) -> Result<(), DeliveryError> {
        Ok(())
    }

    async fn send(&self, request: WebhookRequest<'_>) -> Result<(), DeliveryError> {
        self.pass(request.url.as_str()).await;
        Ok(())
    }
}

/// Takes this long over each message, and then fails.
struct Failing(Duration, AtomicUsize);

#[async_trait]
impl WebhookSender for Failing {
    fn check(&self, _: &Url) -> Result<(), DeliveryError> {
        Ok(())
    }

    async fn send(&self, _: WebhookRequest<'_>) -> Result<(), DeliveryError> {
        skip(self.0).await;
        self.1.fetch_add(1, SeqCst);
        Err(DeliveryError::Temporary("it is down".into()))
    }
}

/// Returns its id.
async fn add_webhook(workspace: &Workspace, url: &str) -> String {
    workspace.webhooks().unwrap().add(from(json!({ "url": url }))).await.unwrap().view.id
}

/// Each connector that becomes ready is one notice.
async fn make_notices(workspace: &Workspace, count: usize) {
    for name in (0..count).map(|n| format!("c{n}")) {
        workspace.add_connector(from(json!({ "name": name, "url": server("") }))).await.unwrap();
        built(workspace, &name).await;
    }
}

impl Rig {
    /// When each record of a kind is next due, in all workspaces.
    async fn due_times(&self, kind: &str) -> Vec<Timestamp> {
        let workspaces = self.service.workspaces(&Caller::operator(), &Paging::default()).await;
        let mut times = Vec::new();
        for scope in workspaces.unwrap().items.into_iter().map(|workspace| workspace.name) {
            let all = Selection { scope, kind: kind.into(), ..Selection::default() };
            let listed = self.store.list(&all, None, usize::MAX).await.unwrap();
            times.extend(listed.into_iter().filter_map(|listed| listed.row.unwrap().index.due));
        }
        times
    }

    /// Lets `count` deliveries through once `at_once` are under way and the rest have been tried.
    async fn release(&self, barrier: &Barrier, count: usize, at_once: usize) {
        barrier.until("the limit", |now| now.most_at_once >= at_once).await;
        for kind in ["notice", "delivery"] {
            let now = self.clock.now();
            until("the rest to be taken up", async || {
                self.due_times(kind).await.iter().all(|due| *due > now).then_some(())
            })
            .await;
        }
        barrier.open();
        barrier.until("all to be sent", |now| now.passed >= count).await;
    }
}

#[tokio::test]
async fn only_so_many_emails_are_sent_at_once_and_one_to_an_address() {
    let barrier = Arc::<Barrier>::default();
    let rig = Rig::with(|parts| parts.mailer = Some(barrier.clone())).await;
    let workspace = rig.workspace().await;
    let members = 4 * MAX_EMAILS_AT_ONCE;
    for email in (0..members).map(|n| format!("m{n}@example.com")) {
        workspace.members().add(from(json!({ "email": email, "role": "agent" }))).await.unwrap();
        workspace.members().renew_link(&email).await.unwrap();
    }
    rig.release(&barrier, 2 * members, MAX_EMAILS_AT_ONCE).await;
    let tally = barrier.tally();
    assert_eq!((tally.most_at_once, tally.most_of_one_name), (MAX_EMAILS_AT_ONCE, 1));
}

#[tokio::test]
async fn only_so_many_posts_are_open_at_once_and_fewer_to_one_webhook() {
    let barrier = Arc::<Barrier>::default();
    let rig = Rig::with(|parts| parts.webhooks = Some(barrier.clone())).await;
    let (workspaces, notices) = (7, MAX_POSTS_TO_ONE_ENDPOINT + 1);
    let mut all = Vec::new();
    for name in (0..workspaces).map(|n| format!("w{n}")) {
        let workspace = rig.add_workspace(&name).await;
        for n in 0..MAX_WEBHOOKS {
            add_webhook(&workspace, &server(&format!("{name}={n}"))).await;
        }
        all.push(workspace);
    }
    join_all(all.iter().map(|workspace| make_notices(workspace, notices))).await;
    rig.release(&barrier, workspaces * MAX_WEBHOOKS * notices, MAX_POSTS_AT_ONCE).await;
    let tally = barrier.tally();
    assert_eq!(tally.most_at_once, MAX_POSTS_AT_ONCE);
    assert_eq!(tally.most_of_one_name, MAX_POSTS_TO_ONE_ENDPOINT);
}

#[tokio::test]
async fn an_attempt_has_a_deadline() {
    for (span, cause) in
        [(DELIVERY_TIMEOUT - 5 * SECOND, "it is down"), (DELIVERY_TIMEOUT * 100, "within 20s")]
    {
        let sender = Arc::new(Failing(span, AtomicUsize::new(0)));
        let rig = Rig::with(|parts| parts.webhooks = Some(sender)).await;
        let workspace = rig.workspace().await;
        let id = add_webhook(&workspace, &server("")).await;
        says(workspace.webhooks().unwrap().test(&id).await.unwrap().error.unwrap(), cause);
    }
}

#[tokio::test]
async fn a_delivery_is_given_up_after_three_days() {
    let sender = Arc::new(Failing(Duration::ZERO, AtomicUsize::new(0)));
    let rig = Rig::with(|parts| parts.webhooks = Some(sender.clone())).await;
    let workspace = rig.workspace().await;
    add_webhook(&workspace, &server("")).await;
    make_notices(&workspace, 1).await;
    until("an attempt", async || (sender.1.load(SeqCst) > 0).then_some(())).await;

    rig.clock.advance(DELIVERY_TTL - 10 * MINUTE);
    until("it to be put off for long", async || {
        rig.due_times("delivery").await.pop().filter(|due| *due > rig.clock.now() + 10 * MINUTE)
    })
    .await;
    rig.clock.advance(60 * MINUTE);
    until("it to be given up", async || rig.due_times("delivery").await.is_empty().then_some(()))
        .await;
}

#[tokio::test]
async fn a_webhooks_reply_has_a_size() {
    let sender = StandardWebhooks::new(HttpClient::new(Guard::allowing_loopback()));
    let rig = Rig::with(|parts| parts.webhooks = Some(Arc::new(sender))).await;
    let (workspace, endpoint) = (rig.workspace().await, Server::builder().start().await.unwrap());
    let id = add_webhook(&workspace, &endpoint.url()).await;
    let error = async || workspace.webhooks().unwrap().test(&id).await.unwrap().error;
    endpoint.set_script(|_| Some(mcp_testkit::Reply::new(200, "text/plain", vec![b'x'; 1 << 20])));
    assert_eq!(error().await, None);
    endpoint.set_script(|_| Some(Fault::Flood("text/plain").reply()));
    says(error().await.unwrap(), "1048576 bytes");
}
