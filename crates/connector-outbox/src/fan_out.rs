//! Turning notices into deliveries, in the transaction that marks them as passed on.

use std::{collections::HashMap, sync::Arc};

use connector_directory::Directory;
use connector_model::{
    Notice, Result,
    limits::LEASE,
    names::random_id,
    notices::Posted,
    ports::{Change, Expect, Transaction},
    records::{ROOT, Record, Stored},
};
use tokio::sync::Notify;

use crate::{
    BATCH, audience,
    delivery::{Delivery, Recipient},
    webhook::Webhook,
};

/// The webhooks of each scope that a batch has needed so far.
type Endpoints = HashMap<String, Vec<Stored<Webhook>>>;

#[derive(Clone)]
pub(crate) struct FanOut {
    pub(crate) directory: Directory,
    pub(crate) sends_email: bool,
    /// Signalled when there are new deliveries.
    pub(crate) queued: Arc<Notify>,
}

impl FanOut {
    /// Fans out one batch, and says how many notices it had. One that fails is due again when its
    /// claim ends.
    pub(crate) async fn take_batch(self) -> Result<usize> {
        let (store, now) = (self.directory.store(), self.directory.now());
        let batch = store.claim_due::<Posted>(now, now + LEASE, BATCH, &[]).await?;
        let count = batch.len();
        if count == 0 {
            return Ok(0);
        }
        // A member who was added on another replica before the event must hear of it.
        self.directory.verify().await?;
        let (mut parts, mut endpoints) = (Vec::new(), Endpoints::new());
        for (workspace, posted) in batch {
            match self.recipients(&workspace, &posted.notice, &mut endpoints).await {
                Ok(recipients) => parts.push(self.pass_on(&workspace, posted, recipients)),
                Err(error) => tracing::warn!(workspace, %error, "a notice will be tried again"),
            }
        }
        let has_deliveries = parts.iter().any(|changes| changes.len() > 1);
        crate::commit_each(store, parts).await?;
        if has_deliveries {
            self.queued.notify_one();
        }
        Ok(count)
    }

    async fn recipients(
        &self,
        workspace: &str,
        notice: &Notice,
        endpoints: &mut Endpoints,
    ) -> Result<Vec<Recipient>> {
        let mut recipients = Vec::new();
        if self.sends_email {
            let snapshot = self.directory.get(workspace).await?;
            let readers = audience::readers(&notice.event, &snapshot);
            recipients.extend(readers.map(|address| Recipient::Email(address.into())));
        }
        for scope in [workspace, ROOT] {
            if !endpoints.contains_key(scope) {
                endpoints.insert(scope.into(), Webhook::of(self.directory.store(), scope).await?);
            }
            let wanted = endpoints[scope].iter().filter(|webhook| webhook.wants(notice));
            recipients.extend(
                wanted.map(|webhook| Recipient::Webhook { scope: scope.into(), id: webhook.key() }),
            );
        }
        Ok(recipients)
    }

    fn pass_on(&self, workspace: &str, posted: Stored<Posted>, to: Vec<Recipient>) -> Vec<Change> {
        let (unchanged, mut posted) = (Expect::Revision(posted.revision), posted.value);
        let mut transaction = Transaction::default();
        if posted.is_listed() {
            posted.due = None;
            transaction.put(workspace, &posted, unchanged);
        } else {
            let address = Posted::address(workspace, &posted.key());
            transaction.changes.push(Change::Delete(address, unchanged));
        }
        for to in to {
            let (id, due) = (random_id("msg_"), self.directory.now());
            let (notice, link) = (posted.notice.clone(), posted.link.clone());
            let delivery = Delivery { id, to, notice, link, due, failures: 0 };
            transaction.put(workspace, &delivery, Expect::Absent);
        }
        transaction.changes
    }
}
