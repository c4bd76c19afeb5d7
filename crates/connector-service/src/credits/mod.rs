//! Credits: each workspace's pool in the store, and the blocks that this replica leases from it.

mod block;
mod pool;
mod wallet;
mod watch;

use std::{collections::HashMap, sync::Arc, time::Duration};

use connector_directory::{Context, Directory};
use connector_model::{Result, Tasks, names::random_id, notices::Announcer, ports::Charge};
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use metering::{Period, Reservation};
use parking_lot::RwLock;
pub use pool::CreditPool;

use self::wallet::Wallet;

const MAINTENANCE_INTERVAL: Duration = Duration::from_secs(1);
const WALLETS_AT_ONCE: usize = 4;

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

/// Gives out credits on this replica.
pub(crate) struct Meter {
    directory: Directory,
    announcer: Announcer,
    /// Names this process in the leases that it holds.
    replica: Arc<str>,
    /// Only workspaces with a limited plan that have called in the last few seconds have one.
    wallets: RwLock<HashMap<Arc<str>, Arc<Wallet>>>,
}

impl Meter {
    /// `tasks` must run until the last call has ended, as calls need their leases renewed.
    pub(crate) fn start(directory: Directory, announcer: Announcer, tasks: &Tasks) -> Arc<Self> {
        let replica = random_id("").into();
        let meter = Arc::new(Self { directory, announcer, replica, wallets: RwLock::default() });
        tasks.repeat("renewing credit leases", MAINTENANCE_INTERVAL, &meter, Self::maintain);
        meter
    }

    /// Reserves a credit; none if the pool is empty.
    pub(crate) async fn reserve(
        &self,
        context: &Context,
        now: Timestamp,
    ) -> Result<Option<Credit>> {
        let (workspace, period) = (context.shared_name(), Period::of(now));
        if context.plan().credits.is_none() {
            let charge =
                Charge { workspace: workspace.clone(), period, holder: self.replica.clone() };
            return Ok(Some(Credit { charge, reservation: None }));
        }
        let leased = self.wallets.read().get(workspace).and_then(|it| it.reserve(context, period));
        if leased.is_some() {
            return Ok(leased);
        }
        let wallet = self.wallets.write().entry(workspace.clone()).or_default().clone();
        Box::pin(wallet.lease(context, &self.replica)).await
    }

    /// Gives back all that is leased.
    pub(crate) async fn close(&self) {
        let wallets = std::mem::take(&mut *self.wallets.write());
        for wallet in wallets.values() {
            wallet.close(&self.directory).await;
        }
    }

    async fn maintain(self: Arc<Self>) -> Result<()> {
        let (directory, announcer) = (&self.directory, &self.announcer);
        let wallets = self.wallets.read().clone();
        stream::iter(wallets)
            .for_each_concurrent(WALLETS_AT_ONCE, |(workspace, wallet)| async move {
                wallet.maintain(directory, announcer, &workspace).await;
            })
            .await;
        // A request that has a reference may be about to put a block into an empty wallet.
        self.wallets
            .write()
            .retain(|_, wallet| Arc::strong_count(wallet) > 1 || !wallet.is_empty());
        Ok(())
    }
}
