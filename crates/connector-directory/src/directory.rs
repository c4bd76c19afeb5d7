//! Each scope's settings in memory: loaded on first use, and kept true to the store.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use arc_swap::ArcSwapOption;
use connector_model::{
    Result, Tasks,
    limits::SETTINGS_MAX_AGE,
    ports::{Clock, Store, StoreError, Version},
    records::ROOT,
};
use jiff::Timestamp;
use metering::Plans;
use parking_lot::RwLock;
use smol_str::SmolStr;
use tokio::sync::Mutex;

use crate::{Caller, Section, Snapshot, activity::Activity};

/// How often a step that lost a race is tried before the request fails.
const MAX_ATTEMPTS: u32 = 40;

/// This replica's view of all settings. Clones share it.
#[derive(Clone)]
pub struct Directory(Arc<Shared>);

struct Shared {
    store: Arc<dyn Store>,
    clock: Arc<dyn Clock>,
    plans: Plans,
    /// What each load starts from.
    empty: Arc<Snapshot>,
    scopes: RwLock<HashMap<SmolStr, Arc<CachedScope>>>,
    /// The highest version seen, locked while the store is being asked for higher ones.
    seen: Mutex<Version>,
    started: Instant,
    /// When the last successful verification began, in nanoseconds from `started`; 0 for never.
    verified: AtomicU64,
}

/// What this replica holds for one scope.
#[derive(Default)]
pub(crate) struct CachedScope {
    pub(crate) name: Arc<str>,
    pub(crate) snapshot: ArcSwapOption<Snapshot>,
    /// The highest version that the scope is known to have.
    pub(crate) newest: AtomicU64,
    loading: Mutex<()>,
    pub(crate) editing: Arc<Mutex<()>>,
    pub(crate) activity: Activity,
}

impl CachedScope {
    pub(crate) fn is_current(&self, snapshot: &Snapshot) -> bool {
        snapshot.version >= self.newest.load(SeqCst)
    }

    fn current(&self) -> Option<Arc<Snapshot>> {
        self.snapshot.load().as_ref().filter(|snapshot| self.is_current(snapshot)).cloned()
    }
}

impl Directory {
    /// Starts to follow the store. `sections` are empty, and each snapshot gets a copy of them.
    pub fn start(
        store: Arc<dyn Store>,
        clock: Arc<dyn Clock>,
        plans: Plans,
        sections: Vec<Box<dyn Section>>,
        tasks: &Tasks,
    ) -> Self {
        let directory = Self(Arc::new(Shared {
            store,
            clock,
            plans,
            empty: Arc::new(Snapshot::empty(sections)),
            scopes: RwLock::default(),
            seen: Mutex::default(),
            started: Instant::now(),
            verified: AtomicU64::new(0),
        }));
        let verify = |directory: Self| async move { directory.verify().await };
        tasks.repeat("verifying settings", SETTINGS_MAX_AGE / 4, &directory, verify);
        directory
    }

    /// The store that it follows.
    pub fn store(&self) -> &(dyn Store + 'static) {
        &*self.0.store
    }

    /// The service's clock.
    pub fn clock(&self) -> &dyn Clock {
        &*self.0.clock
    }

    /// The time by that clock.
    pub fn now(&self) -> Timestamp {
        self.0.clock.now()
    }

    /// The plans that workspaces can be on.
    pub fn plans(&self) -> &Plans {
        &self.0.plans
    }

    /// A scope's settings, no older than [`SETTINGS_MAX_AGE`].
    pub async fn get(&self, scope: &str) -> Result<Arc<Snapshot>> {
        Ok(self.cached(scope).await?.1)
    }

    /// The settings that are in memory, current or not, each with its scope.
    pub fn loaded(&self) -> Vec<(Arc<str>, Arc<Snapshot>)> {
        let scopes = self.0.scopes.read();
        scopes.values().filter_map(|it| Some((it.name.clone(), it.snapshot.load_full()?))).collect()
    }

    /// Drops all that is in memory.
    pub fn clear(&self) {
        self.0.scopes.write().clear();
    }

    /// Whether the store has confirmed the settings within [`SETTINGS_MAX_AGE`].
    pub fn is_verified(&self) -> bool {
        let verified = self.0.verified.load(SeqCst);
        verified > 0
            && u128::from(self.uptime().saturating_sub(verified)) < SETTINGS_MAX_AGE.as_nanos()
    }

    /// Asks the store, unless the settings [are verified](Self::is_verified).
    pub async fn ensure_verified(&self) -> Result<()> {
        if self.is_verified() { Ok(()) } else { Box::pin(self.verify()).await }
    }

    /// Learns of every change that was committed before this call.
    pub async fn verify(&self) -> Result<()> {
        let asked = self.uptime();
        let verifying = async {
            let mut seen = self.0.seen.lock().await;
            // A poll that began after we asked has already answered for us.
            if self.0.verified.load(SeqCst) > asked {
                return Ok(());
            }
            let began = self.uptime();
            for (scope, version) in self.0.store.changed_since(*seen).await? {
                *seen = version.max(*seen);
                if let Some(cached) = self.0.scopes.read().get(scope.as_str()) {
                    cached.newest.fetch_max(version, SeqCst);
                }
            }
            self.0.verified.store(began, SeqCst);
            Ok(())
        };
        let late = |_| StoreError::Unavailable("the settings could not be verified in time".into());
        tokio::time::timeout(SETTINGS_MAX_AGE * 3, verifying).await.map_err(late)?
    }

    /// Runs `step` again, on verified settings, for as long as what it read turns out stale.
    pub async fn retrying<T, F>(&self, mut step: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let mut attempt = 1;
        loop {
            match step().await {
                Err(error) if error.is_stale() && attempt < MAX_ATTEMPTS => {}
                done => return done,
            }
            // Random pauses keep the losers of one race from meeting again in the next.
            if attempt > 2 {
                let pause = rand::random_range(0..u64::from(attempt) * 3);
                tokio::time::sleep(Duration::from_millis(pause)).await;
            }
            self.verify().await?;
            attempt += 1;
        }
    }

    /// The scope and version at which `caller` still has its rights; none if it has lost them.
    pub async fn standing(&self, caller: &Caller) -> Result<Option<(String, Version)>> {
        let scope = caller.workspace().unwrap_or(ROOT);
        let mut snapshot = self.get(scope).await?;
        if !caller.exists_in(&snapshot) {
            // Another replica may have given it those rights a moment ago.
            Box::pin(self.verify()).await?;
            snapshot = self.get(scope).await?;
        }
        Ok(caller.exists_in(&snapshot).then(|| (scope.into(), snapshot.version)))
    }

    pub(crate) async fn cached(&self, scope: &str) -> Result<(Arc<CachedScope>, Arc<Snapshot>)> {
        self.ensure_verified().await?;
        let cached = self.entry(scope);
        match cached.current() {
            Some(snapshot) => Ok((cached, snapshot)),
            None => Box::pin(self.load(cached)).await,
        }
    }

    /// The entry exists before its snapshot is read, so no later change can pass it by.
    pub(crate) fn entry(&self, scope: &str) -> Arc<CachedScope> {
        if let Some(cached) = self.0.scopes.read().get(scope) {
            return cached.clone();
        }
        let new = || Arc::new(CachedScope { name: scope.into(), ..CachedScope::default() });
        self.0.scopes.write().entry(scope.into()).or_insert_with(new).clone()
    }

    async fn load(&self, cached: Arc<CachedScope>) -> Result<(Arc<CachedScope>, Arc<Snapshot>)> {
        let loading = cached.loading.lock().await;
        let loaded = match cached.current() {
            Some(snapshot) => Ok(snapshot),
            None => self.read(&cached).await,
        };
        drop(loading);
        if cached.snapshot.load().is_none() {
            // Made-up names must not fill the memory.
            let mut scopes = self.0.scopes.write();
            if Arc::strong_count(&cached) == 2 {
                scopes.remove(&*cached.name);
            }
        }
        Ok((cached, loaded?))
    }

    async fn read(&self, cached: &CachedScope) -> Result<Arc<Snapshot>> {
        let mut snapshot = Snapshot::clone(&self.0.empty);
        let (version, rows) = self.0.store.settings(&cached.name, &snapshot.kinds()).await?;
        let earlier = cached.snapshot.load_full().unwrap_or_else(|| self.0.empty.clone());
        snapshot.version = version;
        for row in &rows {
            snapshot.put(row, &earlier)?;
        }
        let snapshot = Arc::new(snapshot);
        let exists = snapshot.settings.is_some() || &*cached.name == ROOT;
        cached.snapshot.store(exists.then(|| snapshot.clone()));
        Ok(snapshot)
    }

    fn uptime(&self) -> u64 {
        self.0.started.elapsed().as_nanos() as u64 + 1
    }
}
