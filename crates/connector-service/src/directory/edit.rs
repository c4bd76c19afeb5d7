//! Changing settings.

use std::sync::{Arc, atomic::Ordering::SeqCst};

use jiff::Timestamp;
use tokio::sync::OwnedMutexGuard;

use super::{Directory, Slot, Snapshot};
use crate::{
    Caller, Result,
    ports::{Change, Entry, Expect, Outcome, Transaction},
    records::{ROOT, Record},
};

/// Changes to one scope, which commit only if its settings are still those in `snapshot`.
pub(crate) struct Edit<'a> {
    directory: &'a Directory,
    slot: Arc<Slot>,
    pub(crate) snapshot: Arc<Snapshot>,
    pub(crate) transaction: Transaction,
    _turn: OwnedMutexGuard<()>,
}

impl Directory {
    /// Begins an edit on the latest settings. Edits on this replica take turns.
    pub(crate) async fn edit(&self, scope: &str) -> Result<Edit<'_>> {
        let slot = self.slot(scope);
        let turn = slot.editing.clone().lock_owned().await;
        self.verify().await?;
        let (slot, snapshot) = self.get(&slot.scope).await?;
        let transaction = Transaction {
            requires: vec![(scope.into(), snapshot.version)],
            advances: Some(scope.into()),
            changes: Vec::new(),
        };
        Ok(Edit { directory: self, slot, snapshot, transaction, _turn: turn })
    }
}

impl Edit<'_> {
    pub(crate) fn put<T: Record>(&mut self, record: &T) {
        self.transaction.put(&self.slot.scope, record, Expect::Anything);
    }

    pub(crate) fn delete<T: Record>(&mut self, key: &str) {
        self.transaction.delete::<T>(&self.slot.scope, key);
    }

    pub(crate) fn delete_tagged<T: Record>(&mut self, tag: &str) {
        self.transaction.changes.push(Change::DeleteAll(T::tagged(&self.slot.scope, tag)));
    }

    /// Commits, with `what` in the ledger. The change holds on this replica when this returns.
    /// It fails if `by` has lost its rights on any replica.
    pub(crate) async fn commit(mut self, by: &Caller, what: String) -> Result<()> {
        self.require_standing(by).await?;
        let entry = Entry::new(self.slot.scope.clone(), by, Outcome::Changed, Timestamp::now());
        self.transaction.changes.push(Change::Record(Entry { detail: Some(what), ..entry }));
        let next = self.next_snapshot()?;
        let version = self.directory.store.commit(self.transaction).await?.unwrap_or_default();
        if let Some(next) = next {
            self.slot.snapshot.store(Some(Arc::new(Snapshot { version, ..next })));
        }
        self.slot.newest.fetch_max(version, SeqCst);
        self.slot.activity.settings_changed();
        Ok(())
    }

    async fn require_standing(&mut self, caller: &Caller) -> Result<()> {
        if caller.is_irrevocable() {
            return Ok(());
        }
        let home = caller.workspace().unwrap_or(ROOT);
        let rights = if home == &*self.slot.scope {
            self.snapshot.clone()
        } else {
            let (_, rights) = self.directory.get(home).await?;
            self.transaction.requires.push((home.into(), rights.version));
            rights
        };
        if caller.exists_in(&rights) { Ok(()) } else { Err(caller.revoked()) }
    }

    /// The settings after this edit, which saves reading them all back. None if the scope goes.
    fn next_snapshot(&self) -> Result<Option<Snapshot>> {
        let mut next = Snapshot::clone(&self.snapshot);
        for change in &self.transaction.changes {
            match change {
                Change::Put(row, _) => {
                    next.put(row, &self.snapshot, self.directory.judge.as_ref())?;
                }
                Change::Delete(address, _) => next.remove(address),
                Change::DeleteScope(_) | Change::EraseUser { .. } => return Ok(None),
                Change::DeleteAll(_) | Change::Lease(..) | Change::Record(_) => {}
            }
        }
        Ok(Some(next))
    }
}
