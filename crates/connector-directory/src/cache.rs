//! The scopes that are in memory, and which of them may go.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
};

use arc_swap::ArcSwapOption;
use connector_model::records::ROOT;
use parking_lot::RwLock;
use smol_str::SmolStr;
use tokio::sync::Mutex;

use crate::{Snapshot, stamp::Newest};

/// What this replica holds for one scope. Whoever has a reference to it keeps it from eviction.
#[derive(Default)]
pub(crate) struct CachedScope {
    pub(crate) name: Arc<str>,
    pub(crate) snapshot: ArcSwapOption<Snapshot>,
    pub(crate) newest: Newest,
    pub(crate) loading: Mutex<()>,
    pub(crate) editing: Arc<Mutex<()>>,
    pub(crate) activity: tokio::sync::Notify,
    /// Until when it is not idle, in seconds since the start.
    wanted_until: AtomicU64,
}

impl CachedScope {
    pub(crate) fn current(&self) -> Option<Arc<Snapshot>> {
        self.snapshot.load().as_ref().filter(|snapshot| self.newest.is(snapshot.version)).cloned()
    }

    pub(crate) fn keep_until(&self, second: u64) {
        // Most requests only read, so the cores go on sharing the cache line.
        if self.wanted_until.load(Relaxed) < second {
            self.wanted_until.store(second, Relaxed);
        }
    }

    fn can_be_evicted(self: &Arc<Self>) -> bool {
        Arc::strong_count(self) == 1
            && &*self.name != ROOT
            && !self.snapshot.load().as_ref().is_some_and(|snapshot| snapshot.is_busy())
    }
}

type Scopes = HashMap<SmolStr, Arc<CachedScope>>;

pub(crate) struct Cache {
    scopes: RwLock<Scopes>,
    capacity: usize,
    /// The size past which an insertion evicts. It is above the capacity only while more than
    /// that are in use, so that not every insertion searches them in vain.
    threshold: AtomicUsize,
}

impl Cache {
    pub(crate) fn new(capacity: usize) -> Self {
        Self { scopes: RwLock::default(), capacity, threshold: capacity.into() }
    }

    pub(crate) fn get(&self, name: &str) -> Option<Arc<CachedScope>> {
        self.scopes.read().get(name).cloned()
    }

    /// The entry exists before its snapshot is read, so no later change can pass it by.
    pub(crate) fn get_or_insert(&self, name: &str) -> Arc<CachedScope> {
        if let Some(cached) = self.get(name) {
            return cached;
        }
        let mut scopes = self.scopes.write();
        let new = || Arc::new(CachedScope { name: name.into(), ..CachedScope::default() });
        let cached = scopes.entry(name.into()).or_insert_with(new).clone();
        let evicted = if scopes.len() > self.threshold.load(Relaxed) {
            // An eighth at once, so that the cost of sorting is shared by many insertions.
            let count = scopes.len() - self.capacity + self.capacity / 8;
            self.evict(&mut scopes, count, u64::MAX)
        } else {
            Vec::new()
        };
        // Closing their connections can take a while, and needs no lock.
        drop(scopes);
        drop(evicted);
        cached
    }

    pub(crate) fn all(&self) -> Vec<Arc<CachedScope>> {
        self.scopes.read().values().cloned().collect()
    }

    pub(crate) fn evict_idle(&self, second: u64) -> Vec<Arc<CachedScope>> {
        self.evict(&mut self.scopes.write(), usize::MAX, second)
    }

    pub(crate) fn take_all(&self) -> Vec<Arc<CachedScope>> {
        std::mem::take(&mut *self.scopes.write()).into_values().collect()
    }

    /// Takes out up to `count` of the scopes that are idle at `second`, the longest unused first.
    /// Nobody can take a new reference meanwhile, as that needs the lock that `scopes` came from.
    fn evict(&self, scopes: &mut Scopes, count: usize, second: u64) -> Vec<Arc<CachedScope>> {
        let mut idle: Vec<_> = (scopes.iter())
            .map(|(name, scope)| (scope.wanted_until.load(Relaxed), name, scope))
            .filter(|(until, _, scope)| *until <= second && scope.can_be_evicted())
            .map(|(until, name, _)| (until, name.clone()))
            .collect();
        idle.sort_unstable();
        let evicted = idle.iter().take(count).filter_map(|(_, name)| scopes.remove(name)).collect();
        self.threshold.store(self.capacity.max(scopes.len() + self.capacity / 8), Relaxed);
        evicted
    }
}

#[cfg(test)]
mod tests {
    use connector_model::{Result, ports::Row};

    use super::*;
    use crate::Section;

    #[derive(Clone)]
    struct Busy;

    impl Section for Busy {
        fn kind(&self) -> &'static str {
            "busy"
        }

        fn put(&mut self, _: &Row, _: &Snapshot) -> Result<()> {
            Ok(())
        }

        fn remove(&mut self, _: &str) {}

        fn is_busy(&self) -> bool {
            true
        }
    }

    #[test]
    fn a_full_cache_drops_the_longest_unused_and_none_that_is_in_use() {
        let cache = Cache::new(16);
        let _in_use = cache.get_or_insert("in use");
        cache.get_or_insert(ROOT);
        let busy = Snapshot::empty(vec![Box::new(Busy)]);
        cache.get_or_insert("busy").snapshot.store(Some(Arc::new(busy)));
        for second in 1..=100 {
            cache.get_or_insert(&second.to_string()).keep_until(second);
            assert!(cache.all().len() <= 16);
        }
        assert!((90..=100).all(|second| cache.get(&second.to_string()).is_some()));

        cache.evict_idle(99);
        let mut left: Vec<_> = cache.all().iter().map(|scope| scope.name.to_string()).collect();
        left.sort();
        assert_eq!(left, [ROOT, "100", "busy", "in use"]);
    }
}
