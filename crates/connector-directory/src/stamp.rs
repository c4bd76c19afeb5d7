//! Following the version of a scope that has no snapshot.

use std::{
    collections::HashMap,
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
};

use connector_model::{
    Result,
    ports::{Transaction, Version},
};
use parking_lot::Mutex;

use crate::Directory;

/// The highest version that a scope is known to have.
#[derive(Debug, Default)]
pub(crate) struct Newest(AtomicU64);

impl Newest {
    pub(crate) fn is(&self, version: Version) -> bool {
        version >= self.0.load(SeqCst)
    }

    pub(crate) fn raise(&self, version: Version) {
        self.0.fetch_max(version, SeqCst);
    }
}

/// A scope's version at one moment. What is read from the store afterwards holds for as long as the
/// stamp is current. It lets data change often, and by itself, without a reload of its workspace.
#[derive(Debug, Clone)]
pub struct Stamp {
    scope: Arc<str>,
    version: Version,
    newest: Arc<Newest>,
}

impl Stamp {
    /// Whether this replica knows of no later version. That is as fresh as the settings are.
    pub fn is_current(&self) -> bool {
        self.newest.is(self.version)
    }

    /// For [`Transaction::requires`].
    pub fn requirement(&self) -> (String, Version) {
        (self.scope.to_string(), self.version)
    }
}

/// The scopes of which someone holds a stamp.
#[derive(Default)]
pub(crate) struct Stamped(Mutex<HashMap<Arc<str>, Weak<Newest>>>);

impl Stamped {
    pub(crate) fn get(&self, scope: &str) -> Option<Arc<Newest>> {
        self.0.lock().get(scope)?.upgrade()
    }

    pub(crate) fn forget_unused(&self) {
        self.0.lock().retain(|_, newest| newest.strong_count() > 0);
    }

    pub(crate) fn take_all(&self) -> Vec<Arc<Newest>> {
        self.0.lock().drain().filter_map(|(_, newest)| newest.upgrade()).collect()
    }

    fn follow(&self, scope: &Arc<str>) -> Arc<Newest> {
        let mut scopes = self.0.lock();
        let followed = scopes.entry(scope.clone()).or_default();
        let newest = followed.upgrade().unwrap_or_default();
        *followed = Arc::downgrade(&newest);
        newest
    }
}

impl Directory {
    /// Reads the version of `scope`, and follows it until the stamp is dropped.
    pub async fn stamp(&self, scope: &str) -> Result<Stamp> {
        let scope = Arc::from(scope);
        // It is followed before it is read, so no later change can pass it by.
        let newest = self.0.stamped.follow(&scope);
        let (version, _) = self.store().settings(&scope, &["none"]).await?;
        Ok(Stamp { scope, version, newest })
    }

    /// Commits `transaction` as a change of `scope`. This replica's stamps of it are outdated when
    /// this returns, and the others' within a second.
    pub async fn advance(&self, scope: &str, mut transaction: Transaction) -> Result<()> {
        transaction.advances = Some(scope.into());
        let version = self.store().commit(transaction).await?;
        self.learn(scope, version.unwrap_or_default());
        Ok(())
    }
}
