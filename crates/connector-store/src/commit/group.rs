//! Group commit on SQLite. Transactions that arrive while one sync is under way share the next.

use std::sync::Arc;

use connector_model::ports::{StoreError, Transaction, Version};
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinSet,
};

use super::apply::apply;
use crate::{
    Keyring, Result,
    db::{Pool, sql},
};

/// The most transactions in a group, and so the most that a change of settings waits for.
pub(super) const MAX_SIZE: usize = 32;

type Outcome = Result<Option<Version>>;
type Request = (Transaction, oneshot::Sender<Outcome>);

/// The lanes in front of it bound its queue.
pub(super) struct Group(mpsc::UnboundedSender<Request>);

impl Group {
    pub(super) fn spawn(writer: Arc<Pool>, keys: Arc<Keyring>, tasks: &mut JoinSet<()>) -> Self {
        let (sender, mut queue) = mpsc::unbounded_channel::<Request>();
        tasks.spawn(async move {
            let mut group = Vec::new();
            while queue.recv_many(&mut group, MAX_SIZE).await > 0 {
                group.retain(|(_, caller)| !caller.is_closed());
                let outcomes = commit_all(&writer, &keys, &group).await;
                let outcomes = outcomes.unwrap_or_else(|error| vec![Err(error); group.len()]);
                // Nobody hears anything before the sync, since each outcome rests on those before it.
                for ((_, caller), outcome) in group.drain(..).zip(outcomes) {
                    let _ = caller.send(outcome);
                }
            }
        });
        Self(sender)
    }

    pub(super) async fn commit(&self, transaction: Transaction) -> Outcome {
        let (caller, outcome) = oneshot::channel();
        // If the task is gone, so is `caller`, and the wait fails.
        let _ = self.0.send((transaction, caller));
        outcome.await.map_err(|_| StoreError::Unavailable("the store is closed".into()))?
    }
}

/// A transaction that is refused fails alone. A failure of the database fails them all.
async fn commit_all(writer: &Pool, keys: &Keyring, group: &[Request]) -> Result<Vec<Outcome>> {
    let mut connection = writer.begin([]).await?;
    let mut outcomes = Vec::new();
    for (transaction, _) in group {
        connection.execute(sql!("SAVEPOINT one")).await?;
        let outcome = apply(&mut connection, keys, transaction).await;
        match outcome {
            Ok(_) => connection.execute(sql!("RELEASE one")).await.map(drop)?,
            Err(StoreError::Conflict | StoreError::OverLimit(_)) => {
                connection.script("ROLLBACK TO one; RELEASE one").await?;
            }
            Err(error) => return Err(error),
        }
        outcomes.push(outcome);
    }
    connection.finish(Ok(outcomes)).await
}
