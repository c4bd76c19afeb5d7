//! Committing a [`Transaction`]: where it queues, and with whom it shares its sync.

mod apply;
mod group;

use std::sync::Arc;

pub(crate) use apply::sealing_lock;
use connector_model::ports::{Change, Transaction, Version};
use tokio::task::JoinSet;

use self::group::Group;
use crate::{
    Keyring, Result,
    db::{Database, Lanes, Pool},
};

/// One less than PostgreSQL's writers, so that one lane cannot take them all.
const POSTGRES_LANE_WIDTH: usize = 5;

pub(crate) struct Committer {
    keys: Arc<Keyring>,
    settings: Arc<Pool>,
    writers: Arc<Pool>,
    lanes: Lanes,
    /// Only on SQLite. PostgreSQL shares syncs among its connections by itself.
    group: Option<Group>,
}

impl Committer {
    pub(crate) fn new(database: &Database, keys: Arc<Keyring>, tasks: &mut JoinSet<()>) -> Self {
        let (settings, writers) = (Arc::clone(&database.settings), Arc::clone(&database.writers));
        let group = writers
            .is_sqlite()
            .then(|| Group::spawn(Arc::clone(&writers), Arc::clone(&keys), tasks));
        let width = if group.is_some() { group::MAX_SIZE } else { POSTGRES_LANE_WIDTH };
        Self { keys, settings, writers, lanes: Lanes::new(width), group }
    }

    pub(crate) async fn commit(&self, transaction: Transaction) -> Result<Option<Version>> {
        // The kill switch is a change of settings, and must not wait for the calls that it is to
        // stop. It waits only for transactions that have begun.
        if transaction.advances.is_some() {
            return self.commit_alone(&self.settings, &transaction).await;
        }
        let (scope, kind) = lane(&transaction);
        let _permit = self.lanes.enter(scope, kind).await?;
        match &self.group {
            Some(group) => group.commit(transaction).await,
            None => self.commit_alone(&self.writers, &transaction).await,
        }
    }

    async fn commit_alone(
        &self,
        pool: &Pool,
        transaction: &Transaction,
    ) -> Result<Option<Version>> {
        let mut connection = pool.begin(apply::locks(transaction)).await?;
        let outcome = apply::apply(&mut connection, &self.keys, transaction).await;
        connection.finish(outcome).await
    }
}

/// The scope and kind of the first record that it changes.
fn lane(transaction: &Transaction) -> (&str, &str) {
    let address = transaction.changes.iter().find_map(|change| match change {
        Change::Put(row, _) => Some(&row.address),
        Change::Delete(address, _) => Some(address),
        _ => None,
    });
    address.map_or(("", ""), |address| (&address.scope, &address.kind))
}
