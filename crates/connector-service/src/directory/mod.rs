//! Each workspace's settings in memory: loaded on first use, and kept true to the store.

mod activity;
mod edit;
mod keyring;
mod snapshot;

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::Instant,
};

use arc_swap::ArcSwapOption;
pub(crate) use edit::Edit;
use mcp_proto::prefetch;
use parking_lot::RwLock;
use smol_str::SmolStr;
pub(crate) use snapshot::Snapshot;
use tokio::sync::Mutex;
use write_gate::Judge;

use crate::{
    Result,
    credits::Account,
    limits::SETTINGS_MAX_AGE,
    ports::{Store, StoreError, Version},
    records::ROOT,
};

pub(crate) struct Directory {
    store: Arc<dyn Store>,
    judge: Option<Arc<dyn Judge>>,
    slots: RwLock<HashMap<SmolStr, Arc<Slot>>>,
    /// The highest version seen, locked while the store is being asked for higher ones.
    seen: Mutex<Version>,
    epoch: Instant,
    /// When the last successful verification began, in nanoseconds from `epoch`; 0 for never.
    verified: AtomicU64,
}

/// What this replica holds for one scope.
#[derive(Default)]
pub(crate) struct Slot {
    pub(crate) scope: Arc<str>,
    snapshot: ArcSwapOption<Snapshot>,
    /// The highest version that the scope is known to have.
    newest: AtomicU64,
    loading: Mutex<()>,
    editing: Arc<Mutex<()>>,
    /// Signalled when this replica changes a stored call or the settings.
    pub(crate) activity: activity::Activity,
    pub(crate) account: Account,
}

impl Slot {
    pub(crate) fn is_current(&self, snapshot: &Snapshot) -> bool {
        snapshot.version >= self.newest.load(SeqCst)
    }

    /// The last snapshot, current or not.
    pub(crate) fn last(&self) -> Option<Arc<Snapshot>> {
        self.snapshot.load_full()
    }

    fn current(&self) -> Option<Arc<Snapshot>> {
        let last = self.snapshot.load();
        last.iter().for_each(prefetch);
        prefetch(&self.scope);
        self.account.prefetch();
        last.as_ref().filter(|snapshot| self.is_current(snapshot)).cloned()
    }
}

impl Directory {
    pub(crate) fn new(store: Arc<dyn Store>, judge: Option<Arc<dyn Judge>>) -> Self {
        Self {
            store,
            judge,
            slots: RwLock::default(),
            seen: Mutex::default(),
            epoch: Instant::now(),
            verified: AtomicU64::new(0),
        }
    }

    /// A scope's settings, no older than [`SETTINGS_MAX_AGE`].
    pub(crate) async fn get(&self, scope: &str) -> Result<(Arc<Slot>, Arc<Snapshot>)> {
        self.ensure_verified().await?;
        let slot = self.slot(scope);
        match slot.current() {
            Some(snapshot) => Ok((slot, snapshot)),
            None => Box::pin(self.load(slot)).await,
        }
    }

    pub(crate) fn is_verified(&self) -> bool {
        let verified = self.verified.load(SeqCst);
        verified > 0
            && u128::from(self.now().saturating_sub(verified)) < SETTINGS_MAX_AGE.as_nanos()
    }

    pub(crate) async fn ensure_verified(&self) -> Result<()> {
        if self.is_verified() { Ok(()) } else { Box::pin(self.verify()).await }
    }

    /// Learns of every change that was committed before this call.
    pub(crate) async fn verify(&self) -> Result<()> {
        let asked = self.now();
        let verifying = async {
            let mut seen = self.seen.lock().await;
            if self.verified.load(SeqCst) > asked {
                return Ok(());
            }
            let began = self.now();
            for (scope, version) in self.store.changed_since(*seen).await? {
                *seen = version.max(*seen);
                if let Some(slot) = self.slots.read().get(scope.as_str()) {
                    slot.newest.fetch_max(version, SeqCst);
                }
            }
            self.verified.store(began, SeqCst);
            Ok(())
        };
        let late = |_| StoreError::Unavailable("the settings could not be verified in time".into());
        tokio::time::timeout(SETTINGS_MAX_AGE * 3, verifying).await.map_err(late)?
    }

    pub(crate) fn slots(&self) -> Vec<Arc<Slot>> {
        self.slots.read().values().cloned().collect()
    }

    pub(crate) fn take_slots(&self) -> Vec<Arc<Slot>> {
        std::mem::take(&mut *self.slots.write()).into_values().collect()
    }

    /// The slot exists before its snapshot is read, so no later change can pass it by.
    fn slot(&self, scope: &str) -> Arc<Slot> {
        if let Some(slot) = self.slots.read().get(scope) {
            prefetch(slot);
            return slot.clone();
        }
        let new = || Arc::new(Slot { scope: scope.into(), ..Slot::default() });
        self.slots.write().entry(scope.into()).or_insert_with(new).clone()
    }

    async fn load(&self, slot: Arc<Slot>) -> Result<(Arc<Slot>, Arc<Snapshot>)> {
        let loading = slot.loading.lock().await;
        let loaded = match slot.current() {
            Some(snapshot) => Ok(snapshot),
            None => self.read(&slot).await,
        };
        drop(loading);
        if slot.last().is_none() {
            // Made-up names must not fill the memory.
            let mut slots = self.slots.write();
            if Arc::strong_count(&slot) == 2 {
                slots.remove(&*slot.scope);
            }
        }
        Ok((slot, loaded?))
    }

    async fn read(&self, slot: &Slot) -> Result<Arc<Snapshot>> {
        let (version, rows) = self.store.settings(&slot.scope, Snapshot::KINDS).await?;
        let earlier = slot.last().unwrap_or_default();
        let mut snapshot = Snapshot { version, ..Snapshot::default() };
        for row in &rows {
            snapshot.put(row, &earlier, self.judge.as_ref())?;
        }
        let snapshot = Arc::new(snapshot);
        let exists = snapshot.settings.is_some() || &*slot.scope == ROOT;
        slot.snapshot.store(exists.then(|| snapshot.clone()));
        Ok(snapshot)
    }

    fn now(&self) -> u64 {
        self.epoch.elapsed().as_nanos() as u64 + 1
    }
}
