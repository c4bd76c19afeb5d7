//! Passing notices on. Each is fanned out once into deliveries, which succeed or fail one by one.

mod audience;
mod deliver;
mod fan_out;
mod lanes;
mod webhook;
mod webhooks;

use std::{sync::Arc, time::Duration};

pub use audience::Topic;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::{sync::Notify, time::timeout};
pub use webhook::{Attempt, IssuedWebhook, NewWebhook, WebhookView};
pub use webhooks::Webhooks;

use crate::{
    Notice, Result, Secret, Service,
    limits::DELIVERY_TTL,
    ports::{Channel, Index},
    records::{Record, Stored},
};

/// The most notices or deliveries that one transaction takes.
const BATCH: usize = 100;
/// How long work that is due can go unnoticed, unless this replica made it.
const POLL: Duration = Duration::from_secs(1);
/// Lets a burst of notices share a transaction.
const GATHER: Duration = Duration::from_millis(25);

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Recipient {
    Email(String),
    Webhook { scope: String, id: String },
}

impl Recipient {
    fn channel(&self) -> Channel {
        match self {
            Self::Email(_) => Channel::Email,
            Self::Webhook { .. } => Channel::Webhook,
        }
    }
}

/// One notice on its way to one recipient. It is kept with the notice's workspace.
#[derive(Serialize, Deserialize)]
struct Delivery {
    id: String,
    to: Recipient,
    notice: Notice,
    /// The one-time link that goes with it.
    link: Option<Secret>,
    /// The next attempt or, during one, the end of its lease.
    due: Timestamp,
    failures: u32,
}

impl Record for Delivery {
    const KIND: &'static str = "delivery";

    fn key(&self) -> String {
        self.id.clone()
    }

    fn index(&self) -> Index {
        let user = match &self.to {
            Recipient::Email(address) => Some(address.clone()),
            Recipient::Webhook { .. } => audience::user(&self.notice.event).map(str::to_owned),
        };
        let created = self.notice.created_at;
        let expires = Some(created + DELIVERY_TTL * 2);
        Index { created, tag: None, user, due: Some(self.due), expires }
    }
}

impl Service {
    pub(crate) fn spawn_outbox(&self, posted: Arc<Notify>) {
        let queued = Arc::new(Notify::new());
        let (lanes, awaited) = (Arc::new(lanes::Lanes::default()), queued.clone());
        self.0.tasks.repeat("reading the outbox", GATHER, self, move |service| {
            let queued = queued.clone();
            drain(posted.clone(), move || service.clone().fan_out(queued.clone()))
        });
        self.0.tasks.repeat("delivering notices", GATHER, self, move |service| {
            let lanes = lanes.clone();
            drain(awaited.clone(), move || service.clone().start_deliveries(lanes.clone()))
        });
    }

    /// A batch of due records and their scopes, in the one order in which all replicas lock them.
    async fn due_batch<T: Record>(&self) -> Result<Vec<(String, Stored<T>)>> {
        let mut rows = self.store().due(T::KIND, Timestamp::now(), BATCH).await?;
        rows.sort_unstable_by(|a, b| a.address.key.cmp(&b.address.key));
        rows.iter().map(|row| Ok((row.address.scope.clone(), Stored::decode(row)?))).collect()
    }
}

/// Waits for work, then takes batches until one is not full.
async fn drain<F>(signal: Arc<Notify>, take_batch: impl Fn() -> F) -> Result<()>
where
    F: Future<Output = Result<usize>>,
{
    let _ = timeout(POLL, signal.notified()).await;
    loop {
        match take_batch().await {
            Ok(BATCH) => {}
            // Another replica took some of the batch.
            Err(error) if error.is_stale() => {}
            done => return done.map(drop),
        }
    }
}
