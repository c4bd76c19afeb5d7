//! A workspace's credits.

mod account;

pub(crate) use account::{Accounts, Credit};
use jiff::Timestamp;
use metering::{Balance, Lease, Level, Period, Pool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Event, Result, Right, Workspace,
    error::Conflict,
    limits::MAX_TOP_UP,
    names::check_label,
    ports::{Change, Entry, Expect, Index, Outcome, Transaction},
    records::{Record, Stored},
};

/// Where a workspace's credits stand.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Credits {
    /// Its plan.
    pub plan: String,
    /// The current period, such as `2027-01`.
    pub period: String,
    /// When the next one begins.
    #[schemars(with = "String")]
    pub renews_at: Timestamp,
    /// Used in this period.
    pub used: u64,
    /// What can still be used, overage included. Null on a plan with no limit.
    pub remaining: Option<u64>,
    /// Topped up in this period, or carried over into it.
    pub top_ups: u64,
}

/// Credits to add. What is not used carries over to later periods.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TopUp {
    /// How many.
    pub amount: u64,
    /// A repeat with the same key adds nothing.
    #[serde(default)]
    pub idempotency_key: Option<String>,
}

const POOL_KEY: &str = "pool";

/// Every grant rewrites the pool, which is what keeps two replicas from leasing the same credit.
#[derive(Serialize, Deserialize)]
struct StoredPool(Pool);

impl Record for StoredPool {
    const KIND: &'static str = "pool";

    fn key(&self) -> String {
        POOL_KEY.into()
    }

    fn index(&self) -> Index {
        Index::default()
    }
}

#[derive(Serialize, Deserialize)]
struct Receipt {
    key: String,
    amount: u64,
    created: Timestamp,
}

impl Record for Receipt {
    const KIND: &'static str = "top-up";

    fn key(&self) -> String {
        self.key.clone()
    }

    fn index(&self) -> Index {
        Index { created: self.created, ..Index::default() }
    }
}

/// A pool and its leases, as read from the store.
struct Books {
    pool: Pool,
    expect: Expect,
    leases: Vec<Lease>,
    balance: Balance,
}

impl Workspace {
    /// Where its credits stand.
    pub async fn credits(&self) -> Result<Credits> {
        let period = Period::of(Timestamp::now());
        let Books { balance, .. } = self.books(period).await?;
        Ok(Credits {
            plan: self.settings.plan.to_string(),
            period: period.to_string(),
            renews_at: period.next().start(),
            used: balance.used,
            remaining: balance.remaining(),
            top_ups: balance.top_ups,
        })
    }

    /// Adds credits.
    pub async fn top_up(&self, top_up: TopUp) -> Result<Credits> {
        self.caller.require(Right::Operate)?;
        if !(1..=MAX_TOP_UP).contains(&top_up.amount) {
            return Err(Error::invalid("amount", format!("must be from 1 to {MAX_TOP_UP}")));
        }
        self.directory.retrying(|| self.add_credits(&top_up)).await?;
        self.credits().await
    }

    async fn add_credits(&self, TopUp { amount, idempotency_key }: &TopUp) -> Result<()> {
        let (store, now) = (self.store(), Timestamp::now());
        let mut transaction = Transaction::default();
        if let Some(key) = idempotency_key {
            check_label("idempotencyKey", key)?;
            match store.load::<Receipt>(self.name(), key).await? {
                Some(earlier) if earlier.amount == *amount => return Ok(()),
                Some(earlier) => {
                    return Err(Conflict::TopUpDiffers {
                        key: key.clone(),
                        amount: earlier.amount,
                    }
                    .into());
                }
                None => {}
            }
            let receipt = Receipt { key: key.clone(), amount: *amount, created: now };
            transaction.put(self.name(), &receipt, Expect::Absent);
        }
        let Books { mut pool, expect, leases, .. } = self.books(Period::of(now)).await?;
        pool.top_up(*amount);
        pool.relax(&pool.balance(self.plan(), &leases));
        transaction.put(self.name(), &StoredPool(pool), expect);
        let entry = self.caller.entry(self.shared_name().clone(), Outcome::Changed, now);
        let detail = Some(format!("topped up {amount} credits"));
        transaction.changes.push(Change::Record(Entry { detail, ..entry }));
        Ok(store.commit(transaction).await.map(drop)?)
    }

    /// Readies the pool for the plan called `plan`. A past period is closed on the plan that it had.
    pub(crate) async fn change_plan(&self, plan: &str, with: &mut Transaction) -> Result<()> {
        let Books { mut pool, expect, leases, .. } =
            self.books(Period::of(Timestamp::now())).await?;
        if let Some(plan) = self.service.config().plans.get(plan) {
            pool.relax(&pool.balance(plan, &leases));
        }
        with.put(self.name(), &StoredPool(pool), expect);
        Ok(())
    }

    async fn books(&self, period: Period) -> Result<Books> {
        let store = self.store();
        let stored = store.load::<StoredPool>(self.name(), POOL_KEY).await?;
        let expect = Stored::expectation(stored.as_ref());
        let mut pool = stored.map_or_else(|| Pool::new(period), |stored| stored.value.0);
        if pool.period() < period {
            pool = pool.roll(period, self.plan(), &store.leases(self.name(), pool.period()).await?);
        }
        let leases = store.leases(self.name(), period).await?;
        Ok(Books { balance: pool.balance(self.plan(), &leases), pool, expect, leases })
    }

    /// Tells the admins, once for each level, that the pool is running down.
    async fn warn_of_credits(&self) -> Result<()> {
        let Books { mut pool, expect, balance, .. } =
            self.books(Period::of(Timestamp::now())).await?;
        let (used, remaining) = (balance.used, balance.remaining().unwrap_or_default());
        let event = match pool.warn(&balance) {
            Some(Level::Low) => Event::CreditsLow { used, remaining },
            Some(Level::Empty) => Event::CreditsEmpty { used },
            Some(Level::Ample) | None => return Ok(()),
        };
        let mut transaction = Transaction::default();
        transaction.put(self.name(), &StoredPool(pool), expect);
        self.service.0.announcer.announce(&mut transaction, self.name(), event);
        Ok(self.store().commit(transaction).await.map(drop)?)
    }
}
