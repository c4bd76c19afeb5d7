//! The credits that this replica has leased for one workspace.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use arc_swap::ArcSwapOption;
use connector_directory::{Caller, Context, Directory};
use connector_model::{Error, Result, names::random_id, notices::Announcer, ports::Transaction};
use jiff::Timestamp;
use metering::{Lease, Period};
use parking_lot::Mutex;

use super::{Credit, block::LeasedBlock, pool::PoolState, watch::Watch};

#[derive(Default)]
pub(super) struct Wallet {
    current: ArcSwapOption<LeasedBlock>,
    /// Earlier blocks whose calls are still running.
    retired: Mutex<Vec<Arc<LeasedBlock>>>,
    watch: Mutex<Watch>,
    /// Whether credits may have been spent since the pool was last reviewed.
    needs_review: AtomicBool,
    /// Locked while leases are read or changed.
    turn: tokio::sync::Mutex<()>,
}

impl Wallet {
    /// Takes a credit from the block in memory, if that has one for this plan and period.
    pub(super) fn reserve(&self, context: &Context, period: Period) -> Option<Credit> {
        self.current.load().as_ref().filter(|block| block.serves(context, period))?.reserve()
    }

    /// Leases another block and takes a credit from it; none if the pool is empty.
    pub(super) async fn lease(&self, context: &Context, replica: &str) -> Result<Option<Credit>> {
        let _turn = self.turn.lock().await;
        let attempt = || async {
            // Trying again cannot help an outdated context, so that error goes to the caller.
            if !context.is_newest() {
                return Ok(Err(Error::Stale));
            }
            self.try_lease(context, replica).await.map(Ok)
        };
        // After a failure the grant may have been made. Left alone, the lease returns it.
        context.directory.retrying(attempt).await.inspect_err(|_| self.retire())?
    }

    /// Renews leases, gives idle credits back, and warns of a pool that is running down.
    pub(super) async fn maintain(&self, directory: &Directory, announcer: &Announcer, name: &str) {
        let _turn = self.turn.lock().await;
        let is_spending = self.current.load().as_ref().is_some_and(|block| !block.is_settled());
        let is_watch_due = self.watch.lock().is_due();
        // Before the renewal, which would hide that a lease had been lost.
        if self.needs_review.swap(is_spending, Relaxed) || is_spending || is_watch_due {
            match self.review(directory, announcer, name).await {
                Ok(()) => {}
                Err(Error::NotFound(_)) => *self.watch.lock() = Watch::default(),
                Err(Error::Stale) => self.needs_review.store(true, Relaxed),
                Err(error) => {
                    tracing::debug!(%error, "a pool of credits could not be reviewed");
                    self.needs_review.store(true, Relaxed);
                    self.retire();
                }
            }
        }
        if let Some(block) = self.current.load_full()
            && block.maintain(directory, true).await.is_err()
        {
            self.retire();
        }
        self.maintain_retired(directory).await;
    }

    pub(super) async fn close(&self, directory: &Directory) {
        let _turn = self.turn.lock().await;
        self.retire();
        self.maintain_retired(directory).await;
    }

    /// Whether it holds nothing, and has nothing left to do.
    pub(super) fn is_empty(&self) -> bool {
        self.current.load().as_ref().is_none_or(|block| block.is_settled())
            && self.retired.lock().is_empty()
            && self.watch.lock().is_empty()
            && !self.needs_review.load(Relaxed)
    }

    async fn try_lease(&self, context: &Context, replica: &str) -> Result<Option<Credit>> {
        let period = Period::of(context.now());
        if let Some(credit) = self.reserve(context, period) {
            return Ok(Some(credit));
        }
        if self.current.load().as_ref().is_some_and(|block| !block.serves(context, period)) {
            self.retire();
            self.maintain_retired(&context.directory).await;
        }
        self.needs_review.store(true, Relaxed);
        let pool = self.read_pool(context, period).await?;
        self.watch.lock().add(&pool.open_leases);
        let credits = pool.balance(context.plan()).next_block();
        let current = self.current.load_full();
        // With nothing to grant, a renewal still lets credits that calls have released be used.
        if credits == 0 && current.as_ref().is_none_or(|block| block.is_settled()) {
            return Ok(None);
        }
        let block = current.unwrap_or_else(|| self.open(context, period, replica, &pool.leases));
        let mut transaction = context.transaction();
        pool.save(&mut transaction, context.name());
        block.grow(&context.directory, credits, transaction).await?;
        self.current.store(Some(block.clone()));
        match block.reserve() {
            // Other calls took the whole grant first.
            None if credits > 0 => Err(Error::Stale),
            credit => Ok(credit),
        }
    }

    /// A new block, on a lease that this replica has finished with if there is one: a row for each
    /// burst of calls would make every later grant of the month slower.
    fn open(
        &self,
        context: &Context,
        period: Period,
        replica: &str,
        leases: &[Lease],
    ) -> Arc<LeasedBlock> {
        let (prefix, retired) = (format!("{replica}-"), self.retired.lock());
        let finished = leases.iter().find(|lease| {
            lease.holder.starts_with(&prefix)
                && !lease.closed
                && lease.granted == lease.spent
                && retired.iter().all(|block| *block.charge.holder != *lease.holder)
        });
        let (holder, expires) = match finished {
            Some(lease) => (lease.holder.clone(), lease.expires),
            None => (random_id(&prefix), Timestamp::UNIX_EPOCH),
        };
        Arc::new(LeasedBlock::new(context, period, holder.into(), expires))
    }

    async fn review(&self, directory: &Directory, announcer: &Announcer, name: &str) -> Result<()> {
        let context = directory.enter(Caller::system(), name).await?;
        let pool = self.read_pool(&context, Period::of(context.now())).await?;
        pool.warn(&context, announcer).await
    }

    /// Reads the pool, and acts on what its leases show: ours is gone, or another's is abandoned.
    async fn read_pool(&self, context: &Context, period: Period) -> Result<PoolState> {
        let pool = PoolState::read(context, period).await?;
        if self.current.load().as_ref().is_some_and(|block| !block.is_backed_by(&pool.leases)) {
            self.retire();
        }
        let changes = self.watch.lock().abandoned(&pool.open_leases);
        if changes.is_empty() {
            return Ok(pool);
        }
        // What they had left is known only once they can post no more.
        context.store().commit(Transaction { changes, ..Transaction::default() }).await?;
        Err(Error::Stale)
    }

    fn retire(&self) {
        self.retired.lock().extend(self.current.swap(None));
    }

    async fn maintain_retired(&self, directory: &Directory) {
        let retired = self.retired.lock().clone();
        for block in retired {
            // What cannot be given back returns when its lease is found abandoned.
            if let Err(error) = block.maintain(directory, false).await {
                tracing::debug!(%error, "a lease of credits could not be renewed");
            }
        }
        self.retired.lock().retain(|block| !block.is_settled());
    }
}
