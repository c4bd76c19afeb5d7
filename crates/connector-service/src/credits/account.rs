//! The credits that this replica has leased for one workspace.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicI64, Ordering::Relaxed},
    },
    time::Duration,
};

use arc_swap::ArcSwapOption;
use jiff::Timestamp;
use metering::{Block, Period, Reservation};
use smol_str::SmolStr;
use tokio::sync::Mutex;

use super::Books;
use crate::{
    Caller, Error, Result, Service, Workspace,
    limits::{LEASE, LEASE_RENEWAL},
    names::random_id,
    ports::{Change, Charge, LeaseChange, Transaction},
};

/// Leased credits go back to the pool after this long with no call.
const IDLE: Duration = Duration::from_secs(2);

/// One reserved credit. Dropping it releases the credit.
pub(crate) struct Credit {
    pub(crate) charge: Charge,
    /// None on a plan with no limit.
    reservation: Option<Reservation>,
}

impl Credit {
    /// Spends it here, and gives what the store is to be charged.
    pub(crate) fn post(self) -> Charge {
        if let Some(reservation) = self.reservation {
            reservation.post();
        }
        self.charge
    }
}

/// One lease, for one period on one plan.
struct Holding {
    charge: Charge,
    plan: SmolStr,
    /// When its workspace was made: a later one of the same name has a pool of its own.
    created: Timestamp,
    /// None on a plan with no limit.
    block: Option<Block>,
    /// When the lease was last renewed and last drawn on, in milliseconds since 1970.
    renewed: AtomicI64,
    used: AtomicI64,
    /// Whether credits may have been posted since the pool's level was last looked at.
    unwatched: AtomicBool,
}

impl Holding {
    fn reserve(&self, now: Timestamp) -> Option<Credit> {
        let reservation = match &self.block {
            None => None,
            // Stop well before anyone else could close the lease.
            Some(_) if age(&self.renewed, now) > LEASE - LEASE_RENEWAL => return None,
            Some(block) => {
                self.used.store(now.as_millisecond(), Relaxed);
                self.unwatched.store(true, Relaxed);
                Some(block.reserve()?)
            }
        };
        Some(Credit { charge: self.charge.clone(), reservation })
    }

    fn serves(&self, workspace: &Workspace, now: Timestamp) -> bool {
        self.plan == workspace.settings.plan
            && self.created == workspace.settings.created
            && self.charge.period == Period::of(now)
    }

    /// Renews the lease and changes its size, along with whatever is in `transaction`.
    async fn grant(
        &self,
        service: &Service,
        credits: i64,
        mut transaction: Transaction,
    ) -> Result<()> {
        let now = Timestamp::now();
        let grant = LeaseChange::Grant { credits, expires: now + LEASE };
        transaction.changes.push(Change::Lease(self.charge.clone(), grant));
        service.store().commit(transaction).await?;
        self.renewed.store(now.as_millisecond(), Relaxed);
        Ok(())
    }

    /// Gives free credits back if they are not wanted, and renews the lease if it holds any.
    async fn tend(&self, service: &Service, wanted: bool) -> Result<()> {
        let Some(block) = &self.block else { return Ok(()) };
        let now = Timestamp::now();
        let spare = if wanted && age(&self.used, now) < IDLE { 0 } else { block.drain() };
        if spare > 0 || (!block.is_settled() && age(&self.renewed, now) > LEASE_RENEWAL) {
            self.grant(service, -spare.cast_signed(), Transaction::default()).await?;
        }
        Ok(())
    }

    fn is_settled(&self) -> bool {
        self.block.as_ref().is_none_or(Block::is_settled)
    }
}

fn age(milliseconds: &AtomicI64, now: Timestamp) -> Duration {
    Duration::from_millis(
        (now.as_millisecond() - milliseconds.load(Relaxed)).max(0).cast_unsigned(),
    )
}

#[derive(Default)]
pub(crate) struct Account {
    current: ArcSwapOption<Holding>,
    /// Earlier holdings whose calls are still running. Locked while any lease is being changed.
    retired: Mutex<Vec<Arc<Holding>>>,
}

/// The accounts of the workspaces that have made calls, by name.
#[derive(Default)]
pub(crate) struct Accounts(parking_lot::RwLock<std::collections::HashMap<Arc<str>, Arc<Account>>>);

impl Accounts {
    fn of(&self, workspace: &Arc<str>) -> Arc<Account> {
        let known = self.0.read().get(workspace).cloned();
        known.unwrap_or_else(|| self.0.write().entry(workspace.clone()).or_default().clone())
    }

    pub(crate) fn all(&self) -> Vec<(Arc<str>, Arc<Account>)> {
        self.0.read().iter().map(|(name, account)| (name.clone(), account.clone())).collect()
    }
}

impl Workspace {
    /// Reserves a credit; none if the pool is empty.
    pub(crate) async fn reserve_credit(&self, now: Timestamp) -> Result<Option<Credit>> {
        let account = self.service.0.accounts.of(self.shared_name());
        match account.reserve(self, now) {
            Some(credit) => Ok(Some(credit)),
            None => Box::pin(account.lease(self)).await,
        }
    }
}

impl Account {
    fn reserve(&self, workspace: &Workspace, now: Timestamp) -> Option<Credit> {
        self.current.load().as_ref().filter(|holding| holding.serves(workspace, now))?.reserve(now)
    }

    async fn lease(&self, workspace: &Workspace) -> Result<Option<Credit>> {
        let service = &workspace.service;
        let mut retired = self.retired.lock().await;
        let now = Timestamp::now();
        let holding = match self.current.load_full() {
            Some(holding) if holding.serves(workspace, now) => holding,
            old => {
                if let Some(old) = old {
                    retired.push(old.clone());
                    self.current.store(None);
                    old.tend(service, false).await?;
                }
                self.open(workspace, now)
            }
        };
        if let Some(credit) = holding.reserve(now) {
            return Ok(Some(credit));
        }
        let granted = service.0.directory.retrying(|| self.refill(workspace, &holding)).await;
        if granted.is_err() {
            // The grant may have been made. Left alone, the lease expires and returns it.
            retired.extend(self.current.swap(None));
        }
        granted?.ok_or(Error::Stale)
    }

    fn open(&self, workspace: &Workspace, now: Timestamp) -> Arc<Holding> {
        let limited = workspace.plan().credits.is_some();
        let replica = &workspace.service.0.replica;
        // A common start keeps the leases of one process side by side in the store.
        let holder = if limited { random_id(&replica[..8]).into() } else { replica.clone() };
        let holding = Arc::new(Holding {
            charge: Charge {
                workspace: workspace.shared_name().clone(),
                period: Period::of(now),
                holder,
            },
            plan: workspace.settings.plan.clone(),
            created: workspace.settings.created,
            block: limited.then(Block::default),
            renewed: AtomicI64::new(0),
            used: AtomicI64::new(0),
            unwatched: AtomicBool::new(limited),
        });
        self.current.store(Some(holding.clone()));
        holding
    }

    /// Leases another block and takes a credit from it. The outer none means that the holding can
    /// no longer be used, and the inner one that the pool is empty.
    async fn refill(
        &self,
        workspace: &Workspace,
        holding: &Holding,
    ) -> Result<Option<Option<Credit>>> {
        let (service, now) = (&workspace.service, Timestamp::now());
        if !workspace.is_newest() {
            return Ok(None);
        }
        let Books { pool, expect, leases, balance } =
            workspace.books(holding.charge.period).await?;
        if leases.iter().any(|lease| lease.closed && *lease.holder == *holding.charge.holder) {
            self.current.store(None);
            return Ok(None);
        }
        let mut transaction = Transaction::default();
        for lease in leases.iter().filter(|lease| lease.is_abandoned(now)) {
            let charge = Charge { holder: lease.holder.as_str().into(), ..holding.charge.clone() };
            transaction.changes.push(Change::Lease(charge, LeaseChange::CloseIfExpired(now)));
        }
        if !transaction.changes.is_empty() {
            // What they had left is known only once they can post no more.
            service.store().commit(transaction).await?;
            return Err(Error::Stale);
        }
        let credits = balance.next_block();
        if credits > 0 || !holding.is_settled() {
            transaction.requires.push((workspace.name().into(), workspace.snapshot.version));
            transaction.put(workspace.name(), &super::StoredPool(pool), expect);
            holding.grant(service, credits.cast_signed(), transaction).await?;
        }
        holding.block.iter().for_each(|block| block.add(credits));
        match holding.reserve(Timestamp::now()) {
            // Other calls took the whole block first.
            None if credits > 0 => Err(Error::Stale),
            credit => Ok(Some(credit)),
        }
    }

    /// Keeps leases alive, gives idle credits back, and warns of a pool that is running down.
    pub(crate) async fn tend(&self, service: &Service, workspace: &str) {
        let mut retired = self.retired.lock().await;
        for holding in retired.iter() {
            log(holding.tend(service, false).await);
        }
        retired.retain(|holding| !holding.is_settled());
        let Some(holding) = self.current.load_full() else { return };
        let running = !holding.is_settled();
        if !log(holding.tend(service, true).await) {
            retired.extend(self.current.swap(None));
        }
        drop(retired);
        if holding.unwatched.swap(running, Relaxed) {
            let warn = || async {
                service.workspace(Caller::system(), workspace).await?.warn_of_credits().await
            };
            log(service.0.directory.retrying(warn).await);
        }
    }

    pub(crate) async fn close(&self, service: &Service) {
        let retired = self.retired.lock().await;
        for holding in retired.iter().chain(&self.current.swap(None)) {
            log(holding.tend(service, false).await);
        }
    }
}

/// Says whether it went well. What could not be given back returns when its lease expires.
fn log(done: Result<()>) -> bool {
    done.inspect_err(|error| tracing::debug!(%error, "tending credits failed")).is_ok()
}
