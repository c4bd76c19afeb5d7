//! Attempts at deliveries, each made by the replica that holds its lease.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::time::timeout;

use super::{
    Delivery, Recipient,
    lanes::{Lane, Lanes},
    webhook::{Attempt, LastAttempt, Webhook},
};
use crate::{
    Result, Service,
    limits::{DELIVERY_LEASE, DELIVERY_TIMEOUT, DELIVERY_TTL},
    ports::{DeliveryError, Expect, Mail, Transaction},
    records::Stored,
};

/// How long a delivery waits in its lane. With the attempt itself, this fits in its lease.
const LANE_WAIT: Duration = Duration::from_secs(5);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60 * 60);

type Outcome = Result<(), DeliveryError>;

impl Delivery {
    fn age(&self) -> Duration {
        Timestamp::now().duration_since(self.notice.created_at).try_into().unwrap_or_default()
    }

    /// Pausing for about as long as it has waited so far doubles the pause each time.
    fn postpone(&mut self) {
        let pause = self.age().clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        self.due = Timestamp::now() + pause.mul_f64(rand::random_range(0.5..1.0));
    }
}

/// Bounds one attempt.
pub(super) async fn in_time(attempt: impl Future<Output = Outcome>) -> Outcome {
    let late = |_| DeliveryError::Temporary(format!("no answer came within {DELIVERY_TIMEOUT:?}"));
    timeout(DELIVERY_TIMEOUT, attempt).await.map_err(late)?
}

impl Service {
    /// Leases one batch of deliveries and starts them. Says how many it had.
    pub(super) async fn start_deliveries(self, lanes: Arc<Lanes>) -> Result<usize> {
        lanes.close_empty();
        let batch = self.due_batch::<Delivery>().await?;
        let count = batch.len();
        if count == 0 {
            return Ok(0);
        }
        let (mut transaction, mut leased) = (Transaction::default(), Vec::new());
        for (workspace, mut delivery) in batch {
            let lane = lanes.join(&delivery.to);
            match lane {
                Some(_) => delivery.due = Timestamp::now() + DELIVERY_LEASE,
                None => delivery.postpone(),
            }
            let unchanged = Expect::Revision(delivery.revision);
            delivery.revision = transaction.put(&workspace, &delivery.value, unchanged);
            leased.extend(lane.map(|lane| (workspace, delivery, lane)));
        }
        self.store().commit(transaction).await?;
        for (workspace, delivery, lane) in leased {
            let service = self.clone();
            self.0.tasks.spawn_until_stopped(async move {
                if let Err(error) = service.deliver(&workspace, delivery, &lane).await
                    && !error.is_stale()
                {
                    tracing::warn!(%workspace, %error, "a delivery will be tried again");
                }
            });
        }
        Ok(count)
    }

    async fn deliver(
        &self,
        workspace: &str,
        mut delivery: Stored<Delivery>,
        lane: &Lane,
    ) -> Result<()> {
        let Ok(Some(turn)) = timeout(LANE_WAIT, lane.turn()).await else {
            delivery.postpone();
            return self.store().save(workspace, &mut delivery).await;
        };
        let outcome = self.attempt(workspace, &delivery).await?;
        drop(turn);
        let outcome = outcome.map(|outcome| match outcome {
            Err(DeliveryError::Temporary(cause)) if delivery.age() > DELIVERY_TTL => {
                Err(DeliveryError::Permanent(cause))
            }
            other => other,
        });
        let mut transaction = Transaction::default();
        if let Some(outcome) = &outcome {
            self.report(workspace, &delivery, outcome);
            if let Recipient::Webhook { scope, id } = &delivery.to {
                let last = LastAttempt { webhook: id.clone(), attempt: Attempt::ended(outcome) };
                transaction.put(scope, &last, Expect::Anything);
            }
        }
        if let Some(Err(DeliveryError::Temporary(_))) = outcome {
            delivery.failures += 1;
            delivery.postpone();
            return self.store().save_with(workspace, &mut delivery, transaction).await;
        }
        transaction.delete::<Delivery>(workspace, &delivery.id);
        Ok(self.store().commit(transaction).await.map(drop)?)
    }

    /// None if the recipient is no longer to be told.
    async fn attempt(&self, workspace: &str, delivery: &Delivery) -> Result<Option<Outcome>> {
        let Delivery { id, to, notice, link, .. } = delivery;
        match to {
            Recipient::Email(to) => {
                let snapshot = self.0.directory.get(workspace).await?;
                if !super::audience::has_reader(&notice.event, to, &snapshot) {
                    return Ok(None);
                }
                let Some(mailer) = &self.0.parts.mailer else {
                    let cause = "this replica has no mail server".into();
                    return Ok(Some(Err(DeliveryError::Temporary(cause))));
                };
                let console_url = &self.config().public_url;
                let mail = Mail { id, to, workspace, console_url, notice, link: link.as_ref() };
                Ok(Some(in_time(mailer.send(mail)).await))
            }
            Recipient::Webhook { scope, id } => {
                let Some(webhook) = self.store().load::<Webhook>(scope, id).await? else {
                    return Ok(None);
                };
                let (id, at) = (&notice.id, notice.created_at);
                Ok(Some(webhook.post(self, id, at, Some(workspace), &notice.event).await))
            }
        }
    }

    fn report(&self, workspace: &str, delivery: &Delivery, outcome: &Outcome) {
        let channel = delivery.to.channel();
        self.0.counters.count_attempt(channel, outcome);
        let (channel, notice) = (channel.as_str(), delivery.notice.id.as_str());
        let (Recipient::Email(to) | Recipient::Webhook { id: to, .. }) = &delivery.to;
        match outcome {
            Ok(()) => tracing::debug!(workspace, channel, to, notice, "delivered a notice"),
            Err(DeliveryError::Permanent(error)) => {
                tracing::warn!(workspace, channel, to, notice, error, "gave up on a delivery");
            }
            Err(DeliveryError::Temporary(error)) if delivery.failures == 0 => {
                tracing::warn!(workspace, channel, to, notice, error, "will retry a delivery");
            }
            Err(DeliveryError::Temporary(error)) => {
                tracing::debug!(workspace, channel, to, notice, error, "will retry a delivery");
            }
        }
    }
}
