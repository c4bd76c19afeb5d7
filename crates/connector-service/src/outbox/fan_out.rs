//! Turning notices into deliveries, in the transaction that marks them as passed on.

use connector_model::notices::Posted;
use std::{collections::HashMap, sync::Arc};

use jiff::Timestamp;
use tokio::sync::Notify;

use super::{Delivery, Recipient, webhook::Webhook};
use crate::{
    Event, Notice, Result, Service,
    names::random_id,
    ports::{Change, Expect, Transaction},
    records::{ROOT, Record, Stored},
};

/// The webhooks of each scope that a batch has needed so far.
type Endpoints = HashMap<String, Vec<Stored<Webhook>>>;

impl Service {
    /// Fans out one batch, and says how many notices it had.
    pub(super) async fn fan_out(self, queued: Arc<Notify>) -> Result<usize> {
        let batch = self.due_batch::<Posted>().await?;
        let count = batch.len();
        if count == 0 {
            return Ok(0);
        }
        // A member who was added on another replica before the event must hear of it.
        self.0.directory.verify().await?;
        let (mut transaction, mut endpoints) = (Transaction::default(), Endpoints::new());
        for (workspace, Stored { value: mut posted, revision }) in batch {
            let unchanged = Expect::Revision(revision);
            if posted.is_listed() {
                posted.due = None;
                transaction.put(&workspace, &posted, unchanged);
            } else {
                let address = Posted::address(&workspace, &posted.key());
                transaction.changes.push(Change::Delete(address, unchanged));
            }
            let notice = &posted.notice;
            let readers = self.readers(&workspace, &notice.event).await?;
            let subscribers = self.subscribers(&workspace, notice, &mut endpoints).await?;
            for to in readers.into_iter().chain(subscribers) {
                let (id, due) = (random_id("msg_"), Timestamp::now());
                let (notice, link) = (notice.clone(), posted.link.clone());
                let delivery = Delivery { id, to, notice, link, due, failures: 0 };
                transaction.put(&workspace, &delivery, Expect::Absent);
            }
        }
        let has_deliveries = transaction.changes.len() > count;
        self.store().commit(transaction).await?;
        if has_deliveries {
            queued.notify_one();
        }
        Ok(count)
    }

    async fn readers(&self, workspace: &str, event: &Event) -> Result<Vec<Recipient>> {
        if self.0.parts.mailer.is_none() {
            return Ok(Vec::new());
        }
        let snapshot = self.0.directory.get(workspace).await?;
        Ok(super::audience::readers(event, &snapshot)
            .map(|address| Recipient::Email(address.into()))
            .collect())
    }

    async fn subscribers(
        &self,
        workspace: &str,
        notice: &Notice,
        endpoints: &mut Endpoints,
    ) -> Result<Vec<Recipient>> {
        let mut subscribers = Vec::new();
        for scope in [workspace, ROOT] {
            if !endpoints.contains_key(scope) {
                endpoints.insert(scope.into(), self.store().every(&Webhook::all(scope)).await?);
            }
            let wanted = endpoints[scope].iter().filter(|webhook| webhook.wants(notice));
            subscribers.extend(
                wanted.map(|webhook| Recipient::Webhook { scope: scope.into(), id: webhook.key() }),
            );
        }
        Ok(subscribers)
    }
}
