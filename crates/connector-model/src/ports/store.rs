//! Durable state: records that are compared and swapped, credit leases, and the ledger.
//!
//! The store knows nothing of what records mean. Every rule lives in the service, once, and holds
//! on any database that can apply a [`Transaction`] atomically.

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use jiff::Timestamp;
use metering::{Lease, Period};
use serde::{Deserialize, Serialize};

use super::{Entry, EntryFilter, Grain, NumberedEntry, Usage};

/// Counts changes of settings across all scopes. A scope that was never changed has version 0.
pub type Version = u64;

/// The kind and tag of records that allow something once: calls that are approved and have not run.
/// They may have run since a backup was made, so a restore must leave them out.
pub const SPENDABLE: (&str, &str) = ("call", "approved");

/// Names a record.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Address {
    /// A workspace's name, or `*` for what belongs to the operator.
    pub scope: String,
    /// What sort of record it is.
    pub kind: String,
    /// Unique within the scope and kind.
    pub key: String,
}

/// The fields by which a record can be found. They are stored in the clear.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Index {
    /// Orders listings. Kept to the microsecond.
    pub created: Timestamp,
    /// A grouping within the kind.
    pub tag: Option<String>,
    /// The user whose data it is.
    pub user: Option<String>,
    /// When background work on it is next needed.
    pub due: Option<Timestamp>,
    /// When [`Store::purge`] may delete it.
    pub expires: Option<Timestamp>,
}

/// A record.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Row {
    /// Its name.
    pub address: Address,
    /// A random number that the writer changes with each write.
    pub revision: i64,
    /// How it is found.
    pub index: Index,
    /// Its content, which the store seals.
    pub body: Vec<u8>,
}

/// The records of one scope and kind, or some of them.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// Their scope.
    pub scope: String,
    /// Their kind.
    pub kind: String,
    /// Only those with this tag.
    pub tag: Option<String>,
    /// Only this user's.
    pub user: Option<String>,
}

/// A place in a listing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// See [`Index::created`].
    pub created: Timestamp,
    /// Breaks ties.
    pub key: String,
}

/// What must be true of a record for a write to go through.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expect {
    /// Nothing.
    Anything,
    /// It does not exist.
    Absent,
    /// It exists with this revision.
    Revision(i64),
}

/// The lease that a credit is posted to.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Charge {
    /// Whose credit it is.
    pub workspace: std::sync::Arc<str>,
    /// When it was reserved.
    pub period: Period,
    /// See [`Lease::holder`].
    pub holder: std::sync::Arc<str>,
}

/// A change to one [`Lease`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LeaseChange {
    /// Adds to `granted` (or, if negative, takes from it) and sets `expires`. Makes the lease if
    /// there is none. A conflict if it is closed.
    Grant {
        /// How many.
        credits: i64,
        /// The new end of the lease.
        expires: Timestamp,
    },
    /// Adds one to `spent`. Makes the lease if there is none. A conflict if it is closed.
    Spend,
    /// Takes one from `spent` and, unless that is zero, from `granted`, closed or not.
    Refund,
    /// Closes it if it expired at or before this time; otherwise does nothing.
    CloseIfExpired(Timestamp),
}

/// One step of a [`Transaction`].
#[derive(Debug, Clone)]
pub enum Change {
    /// Writes a record.
    Put(Row, Expect),
    /// Deletes a record.
    Delete(Address, Expect),
    /// Deletes every selected record.
    DeleteAll(Selection),
    /// Deletes a scope's records and leases. Its version and its ledger stay.
    DeleteScope(String),
    /// Deletes a user's records of every kind, and blanks their name in the ledger's `user` and
    /// `confirmed_by`. In their own entries, a `caller` of `KIND:NAME` becomes `KIND`.
    EraseUser {
        /// Where.
        scope: String,
        /// Whom.
        user: String,
    },
    /// Changes a lease.
    Lease(Charge, LeaseChange),
    /// Adds to the ledger. It charges nothing.
    Record(Entry),
}

/// Changes that are applied together or not at all, and synced to disk.
#[derive(Debug, Clone, Default)]
pub struct Transaction {
    /// Scopes that must have these versions until the commit.
    pub requires: Vec<(String, Version)>,
    /// A scope whose settings this changes. It gets a version above every earlier one, and
    /// versions become visible in order.
    pub advances: Option<String>,
    /// The changes, in order.
    pub changes: Vec<Change>,
}

/// Why the store did not do something.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// A precondition did not hold. Nothing was changed.
    #[error("another change came first")]
    Conflict,
    /// The database failed or could not be reached. A commit may or may not have happened.
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
    /// Stored data cannot be read.
    #[error("stored data is damaged: {0}")]
    Damaged(String),
    /// A newer release wrote the data, so this one must not act on it.
    #[error("{0} was stored by a newer release; upgrade this replica")]
    Newer(String),
}

type Result<T> = std::result::Result<T, StoreError>;

/// A database. Every read sees all that was committed or appended before it began.
#[async_trait]
pub trait Store: Send + Sync {
    /// One record.
    async fn get(&self, address: &Address) -> Result<Option<Row>>;

    /// Selected records that come after `after`, newest first: by `created`, then `key`.
    async fn list(
        &self,
        of: &Selection,
        after: Option<&Position>,
        limit: usize,
    ) -> Result<Vec<Row>>;

    /// About how many bytes each record that [`Store::list`] would give has. None is loaded.
    async fn sizes(
        &self,
        of: &Selection,
        after: Option<&Position>,
        limit: usize,
    ) -> Result<Vec<u64>>;

    /// How many records are selected.
    async fn count(&self, of: &Selection) -> Result<u64>;

    /// Records of one kind, in any scope, that are due at `now`; the longest due first.
    async fn due(&self, kind: &str, now: Timestamp, limit: usize) -> Result<Vec<Row>> {
        self.due_outside(&[], kind, now, limit).await
    }

    /// Like [`Store::due`], without the records of these scopes.
    async fn due_outside(
        &self,
        scopes: &[String],
        kind: &str,
        now: Timestamp,
        limit: usize,
    ) -> Result<Vec<Row>>;

    /// A scope's version and all its records of these kinds, as they were at one moment.
    async fn settings(&self, scope: &str, kinds: &[&str]) -> Result<(Version, Vec<Row>)>;

    /// The scopes whose version is above `since`, each with that version. The service calls this
    /// several times a second and serves nothing while it fails, so it also fails while the ledger
    /// cannot be written.
    async fn changed_since(&self, since: Version) -> Result<Vec<(String, Version)>>;

    /// Applies a transaction. Returns the new version of the scope that it advances.
    async fn commit(&self, transaction: Transaction) -> Result<Option<Version>>;

    /// Deletes some of the records that have expired by `now`, and says how many.
    async fn purge(&self, now: Timestamp) -> Result<u64>;

    /// Every lease of a workspace and period, as they were at one moment.
    async fn leases(&self, workspace: &str, period: Period) -> Result<Vec<Lease>>;

    /// Adds to the ledger and, in the same step, posts the entry's credits to a lease, making the
    /// lease if there is none. If it is closed, the entry is kept with no credits.
    ///
    /// This is on the path of every read. The entry is taken when this is called, whether or not
    /// the future is polled, and the future resolves once the entry would outlive a killed process.
    /// After an error the store goes on trying to write it, so it must not be appended again.
    fn append(&self, entry: Entry, charge: Option<Charge>) -> BoxFuture<'static, Result<()>>;

    /// Ledger entries numbered below `before`, the highest number first.
    async fn entries(
        &self,
        filter: &EntryFilter,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<NumberedEntry>>;

    /// Totals by workspace, span of time and outcome, in that order, of the entries that are
    /// [calls](super::Outcome::is_call).
    async fn usage(&self, filter: &EntryFilter, grain: Grain) -> Result<Vec<Usage>>;
}
