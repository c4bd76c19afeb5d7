//! Connections. The pool in sqlx pings each returned connection with no deadline, so a database
//! that stops answering would use it up for good. This one drops any connection in doubt.

use std::time::Duration;

use connector_model::ports::StoreError;
use parking_lot::Mutex;
use tokio::{
    sync::{AcquireError, Semaphore, SemaphorePermit},
    time::{Instant, timeout},
};

use super::{
    Fields, Sql, Value,
    driver::{Driver, classify},
    statement::Field,
};
use crate::{Location, Result, location::Place, seal::short_hash};

/// How long work may queue for a connection.
const QUEUE_WAIT: Duration = Duration::from_secs(15);
/// How long PostgreSQL may take to connect or to answer one statement.
const POSTGRES_WAIT: Duration = Duration::from_secs(6);
/// The same for SQLite, which cannot be cut off but may be on a slow disk.
const SQLITE_WAIT: Duration = Duration::from_secs(30);
/// The same for work on a whole database, such as a migration.
const MAINTENANCE_WAIT: Duration = Duration::from_hours(6);
/// Firewalls forget quiet connections without telling either end.
const IDLE_LIMIT: Duration = Duration::from_secs(60);
/// The rows in one `INSERT`. Few sizes keep the prepared statements few.
const INSERT_SIZES: [usize; 4] = [128, 16, 4, 1];

pub(crate) struct Pool {
    location: Location,
    size: usize,
    turns: Semaphore,
    idle: Mutex<Vec<(Driver, Instant)>>,
}

impl Pool {
    pub(crate) fn new(location: Location, size: usize) -> Self {
        Self { location, size, turns: Semaphore::new(size), idle: Mutex::default() }
    }

    pub(crate) fn size(&self) -> usize {
        self.size
    }

    pub(crate) async fn get(&self) -> Result<Connection<'_>> {
        let turn = queue(self.turns.acquire()).await?;
        let idle = {
            let mut idle = self.idle.lock();
            idle.retain(|(_, since)| self.is_sqlite() || since.elapsed() < IDLE_LIMIT);
            idle.pop()
        };
        let deadline = if self.is_sqlite() { SQLITE_WAIT } else { POSTGRES_WAIT };
        let driver = match idle {
            Some((driver, _)) => driver,
            None => self.within(deadline, Driver::connect(&self.location.0, SQLITE_WAIT)).await?,
        };
        Ok(Connection {
            pool: self,
            driver: Some(driver),
            deadline,
            in_transaction: false,
            _turn: turn,
        })
    }

    /// A connection in a transaction that holds `locks`. SQLite locks everything.
    pub(crate) async fn begin(&self, locks: impl Into<Vec<Lock>>) -> Result<Connection<'_>> {
        let statements = Lock::statements(locks.into());
        self.begin_with("BEGIN IMMEDIATE", &format!("BEGIN; {statements}")).await
    }

    /// A connection that sees the database as it was at its first read, and blocks no writer.
    pub(crate) async fn snapshot(&self) -> Result<Connection<'_>> {
        self.begin_with("BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await
    }

    async fn begin_with(&self, sqlite: &str, postgres: &str) -> Result<Connection<'_>> {
        let mut connection = self.get().await?;
        connection.in_transaction = true;
        connection.script(if self.is_sqlite() { sqlite } else { postgres }).await?;
        Ok(connection)
    }

    pub(crate) async fn close(&self) {
        let idle = std::mem::take(&mut *self.idle.lock());
        for (driver, _) in idle {
            if let Err(error) = self.within(SQLITE_WAIT, driver.close()).await {
                tracing::debug!(%error, "a database connection did not close cleanly");
            }
        }
    }

    pub(crate) fn is_sqlite(&self) -> bool {
        matches!(self.location.0, Place::Sqlite(_))
    }

    async fn within<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = sqlx::Result<T>>,
    ) -> Result<T> {
        let outcome = match timeout(limit, work).await {
            Ok(outcome) => outcome.map_err(|error| classify(&error)),
            Err(_) => Err(unavailable(&format!("no answer within {} s", limit.as_secs()))),
        };
        if !self.is_sqlite() && matches!(outcome, Err(StoreError::Unavailable(_))) {
            // What broke one connection has probably broken the others.
            self.idle.lock().clear();
        }
        outcome
    }
}

/// A name that transactions agree to lock.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Lock {
    id: i64,
    shared: bool,
}

impl Lock {
    pub(crate) fn exclusive(kind: &str, name: &str) -> Self {
        Self { id: short_hash(&[kind.as_bytes(), name.as_bytes()]), shared: false }
    }

    pub(crate) fn shared(self) -> Self {
        Self { shared: true, ..self }
    }

    fn statements(mut locks: Vec<Self>) -> String {
        // One order everywhere rules out deadlocks among them.
        locks.sort_unstable();
        locks.dedup_by_key(|lock| lock.id);
        let statement = |lock: &Self| {
            let mode = if lock.shared { "_shared" } else { "" };
            format!("SELECT pg_advisory_xact_lock{mode}({});", lock.id)
        };
        locks.iter().map(statement).collect()
    }
}

/// A borrowed connection. Dropped in a statement or a transaction, it closes, which rolls back.
pub(crate) struct Connection<'a> {
    pool: &'a Pool,
    /// Absent while a statement runs, and for good if that fails.
    driver: Option<Driver>,
    deadline: Duration,
    in_transaction: bool,
    _turn: SemaphorePermit<'a>,
}

impl Connection<'_> {
    pub(crate) fn is_sqlite(&self) -> bool {
        self.pool.is_sqlite()
    }

    /// Takes more locks, until the transaction ends.
    pub(crate) async fn lock(&mut self, locks: impl Into<Vec<Lock>>) -> Result<()> {
        let statements = Lock::statements(locks.into());
        if self.is_sqlite() || statements.is_empty() {
            return Ok(());
        }
        self.script(&statements).await
    }

    /// Lets statements take as long as the database is large, until the transaction ends.
    pub(crate) async fn extend_deadline(&mut self) -> Result<()> {
        self.deadline = MAINTENANCE_WAIT;
        if self.is_sqlite() { Ok(()) } else { self.script("SET LOCAL statement_timeout = 0").await }
    }

    pub(crate) async fn script(&mut self, text: &str) -> Result<()> {
        let mut driver = self.driver()?;
        self.pool.within(self.deadline, Box::pin(driver.script(text.into()))).await?;
        self.driver = Some(driver);
        Ok(())
    }

    /// Returns how many rows were changed.
    pub(crate) async fn execute(&mut self, sql: Sql) -> Result<u64> {
        let mut driver = self.driver()?;
        let changed = self.pool.within(self.deadline, Box::pin(driver.execute(sql))).await?;
        self.driver = Some(driver);
        Ok(changed)
    }

    pub(crate) async fn fetch(&mut self, sql: Sql) -> Result<Vec<Fields>> {
        let mut driver = self.driver()?;
        let rows = self.pool.within(self.deadline, Box::pin(driver.fetch(sql))).await?;
        self.driver = Some(driver);
        Ok(rows)
    }

    /// The first field of each row.
    pub(crate) async fn column<T: Field>(&mut self, sql: Sql) -> Result<Vec<T>> {
        self.fetch(sql).await?.iter_mut().map(Fields::take).collect()
    }

    /// The first field of a query that always has a row.
    pub(crate) async fn one<T: Field>(&mut self, sql: Sql) -> Result<T> {
        self.column(sql).await?.pop().ok_or_else(|| crate::error::damaged("a row is missing"))
    }

    /// Inserts rows in few statements that each end with `suffix`, and returns
    /// how many rows were changed.
    pub(crate) async fn insert<T>(
        &mut self,
        (table, suffix): (&str, &str),
        rows: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        values_of: impl Fn(T) -> Vec<Value>,
    ) -> Result<u64> {
        let (mut rows, mut changed) = (rows.into_iter(), 0);
        while let Some(count) = INSERT_SIZES.into_iter().find(|count| *count <= rows.len()) {
            let values: Vec<_> = rows.by_ref().take(count).flat_map(&values_of).collect();
            let row = format!("({})", vec!["?"; values.len() / count].join(","));
            let marks = vec![&*row; count].join(",");
            let text = format!("INSERT INTO {table} VALUES {marks} {suffix}");
            changed += self.execute(Sql { text, values }).await?;
        }
        Ok(changed)
    }

    /// Commits the transaction if `outcome` is good, and otherwise rolls it back.
    pub(crate) async fn finish<T>(mut self, outcome: Result<T>) -> Result<T> {
        let ended = self.script(if outcome.is_ok() { "COMMIT" } else { "ROLLBACK" }).await;
        self.in_transaction = false;
        outcome.and_then(|value| ended.map(|()| value))
    }

    fn driver(&mut self) -> Result<Driver> {
        self.driver.take().ok_or_else(|| unavailable("the connection was lost"))
    }
}

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        if let Some(driver) = self.driver.take().filter(|_| !self.in_transaction) {
            self.pool.idle.lock().push((driver, Instant::now()));
        }
    }
}

/// Waits a limited time for a permit.
pub(super) async fn queue<T>(permit: impl Future<Output = Result<T, AcquireError>>) -> Result<T> {
    let permit = timeout(QUEUE_WAIT, permit).await.ok().and_then(Result::ok);
    permit.ok_or_else(|| unavailable("too much work is waiting for it"))
}

fn unavailable(cause: &str) -> StoreError {
    StoreError::Unavailable(cause.into())
}
