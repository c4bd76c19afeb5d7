//! Learning from the store what other replicas have changed.

use std::{
    collections::HashSet,
    sync::atomic::{AtomicU64, Ordering::SeqCst},
    time::Duration,
};

use connector_model::{
    Result,
    limits::{RECHECK_INTERVAL, SETTINGS_MAX_AGE},
    names::is_workspace_name,
    ports::{Changes, StoreError, Version},
    records::ROOT,
};
use parking_lot::RwLock;
use smol_str::SmolStr;
use tokio::{
    sync::{Mutex, Notify, futures::Notified},
    time::{sleep, timeout},
};

use crate::Directory;

/// What the polls have found so far.
#[derive(Default)]
pub(crate) struct Polls {
    /// The highest version seen, locked while the store is being asked for higher ones.
    seen: Mutex<Version>,
    /// When the last successful poll began, as [`Directory::uptime`]; 0 for never.
    began: AtomicU64,
    /// Every workspace that has ever existed. The first poll lists them all, so a made-up name
    /// needs no query of its own.
    workspaces: RwLock<HashSet<SmolStr>>,
    rewinds: AtomicU64,
    changed: Notify,
}

impl Polls {
    pub(crate) fn may_exist(&self, scope: &str) -> bool {
        scope == ROOT || self.workspaces.read().contains(scope)
    }
}

impl Directory {
    /// Whether the store has confirmed the settings within [`SETTINGS_MAX_AGE`].
    pub fn is_verified(&self) -> bool {
        self.age() < SETTINGS_MAX_AGE
    }

    /// Asks the store, unless the settings [are verified](Self::is_verified).
    pub async fn ensure_verified(&self) -> Result<()> {
        if self.is_verified() { Ok(()) } else { Box::pin(self.verify()).await }
    }

    /// Learns of every change that was committed before this call.
    pub async fn verify(&self) -> Result<()> {
        self.verify_since(self.uptime()).await
    }

    /// Resolves when this replica next makes or learns of a change, in any scope.
    pub fn changed(&self) -> Notified<'_> {
        self.0.polls.changed.notified()
    }

    /// How often the database has been found to have gone back. What was read from it or written to
    /// it before this last changed may no longer be there.
    pub fn rewinds(&self) -> u64 {
        self.0.polls.rewinds.load(SeqCst)
    }

    /// Like [`Directory::verify`], for requests that anyone can make. Those that come within one
    /// [`RECHECK_INTERVAL`] share a poll, however many they are.
    pub async fn recheck(&self) -> Result<()> {
        let asked = self.uptime();
        sleep(RECHECK_INTERVAL.saturating_sub(self.age())).await;
        self.verify_since(asked).await
    }

    /// Takes note that `scope` has reached `version`.
    pub(crate) fn learn(&self, scope: &str, version: Version) {
        if is_workspace_name(scope) && !self.0.polls.may_exist(scope) {
            self.0.polls.workspaces.write().insert(scope.into());
        }
        self.0.cache.get(scope).inspect(|cached| cached.newest.raise(version));
        self.0.stamped.get(scope).inspect(|newest| newest.raise(version));
        self.0.polls.changed.notify_waiters();
    }

    async fn verify_since(&self, asked: u64) -> Result<()> {
        let polls = &self.0.polls;
        let verifying = async {
            let mut seen = polls.seen.lock().await;
            // A poll that began after we asked has already answered for us.
            while polls.began.load(SeqCst) <= asked {
                let began = self.uptime().max(asked + 1);
                let Changes::Since(changed) = self.store().changed_since(*seen).await? else {
                    // The database has gone back. The next turn of the loop lists every scope again.
                    self.forget_everything();
                    *seen = 0;
                    continue;
                };
                for (scope, version) in changed {
                    *seen = version.max(*seen);
                    self.learn(&scope, version);
                }
                polls.began.store(began, SeqCst);
            }
            Ok(())
        };
        let late = |_| StoreError::Unavailable("the settings could not be verified in time".into());
        timeout(SETTINGS_MAX_AGE * 3, verifying).await.map_err(late)?
    }

    /// Drops all that is in memory, and outdates every context and stamp that is still held.
    pub fn forget_everything(&self) {
        // A load that is under way goes into one of these entries, and so is not served again.
        self.0.cache.take_all().iter().for_each(|cached| cached.newest.raise(Version::MAX));
        self.0.stamped.take_all().iter().for_each(|newest| newest.raise(Version::MAX));
        self.0.polls.rewinds.fetch_add(1, SeqCst);
        self.0.polls.changed.notify_waiters();
    }

    /// How long ago the last successful poll began.
    fn age(&self) -> Duration {
        match self.0.polls.began.load(SeqCst) {
            0 => Duration::MAX,
            began => Duration::from_nanos(self.uptime().saturating_sub(began)),
        }
    }

    /// Nanoseconds since the start.
    fn uptime(&self) -> u64 {
        self.0.started.elapsed().as_nanos() as u64
    }
}
