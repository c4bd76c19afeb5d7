//! The store itself.

use std::{fs::File, sync::Arc};

use async_trait::async_trait;
use connector_model::ports::{
    Address, Charge, Entry, EntryFilter, Grain, NumberedEntry, Position, Row, Selection, Store,
    Transaction, Usage, Version,
};
use futures_util::future::BoxFuture;
use jiff::Timestamp;
use metering::{Lease, Period};
use tokio::task::JoinSet;

use crate::{
    Error, Keyring, Location, Result, commit,
    db::{Connection, Database, Sql, sql},
    leases,
    ledger::{self, Intake},
    records, schema,
};

/// A [`Store`] on SQLite or PostgreSQL.
pub struct SqlStore {
    database: Database,
    keys: Keyring,
    intake: Arc<Intake>,
    _tasks: JoinSet<()>,
}

impl SqlStore {
    /// Opens a database, making or migrating it if need be.
    ///
    /// # Errors
    ///
    /// It is left as it was if it is [newer](Error::Newer) than this release, needs
    /// [another key](Error::WrongKey), or is on SQLite and [in use](Error::InUse).
    pub async fn open(location: &Location, keys: Keyring) -> Result<Self, Error> {
        let lock: Option<File> = location.lock().await?;
        let database = Database::new(&location.announcing(&keys));
        schema::prepare(&database.writers, &keys).await?;
        let intake = Arc::new(match location.path() {
            Some(path) => Intake::recover(&database.writers, path).await?,
            None => Intake::shared(),
        });
        let mut tasks = JoinSet::new();
        tasks.spawn(Arc::clone(&intake).keep_filing(Arc::clone(&database.writers)));
        let posting = Arc::clone(&intake).keep_posting(Arc::clone(&database.intake));
        tasks.spawn(async move {
            // Held until the last task that touches the journal has stopped.
            let _lock = lock;
            posting.await;
        });
        Ok(Self { database, keys, intake, _tasks: tasks })
    }

    /// Syncs what was appended and closes idle connections, as a process should before it exits.
    pub async fn close(&self) -> Result<()> {
        let flushed = self.intake.flush().await;
        self.database.close().await;
        flushed
    }

    async fn rows(&self, condition: Sql) -> Result<Vec<Row>> {
        let rows = self.database.readers.get().await?.fetch(records::select(condition)).await?;
        rows.into_iter().map(|fields| records::unseal(&self.keys, fields)).collect()
    }

    /// A connection that sees every entry so far in its block.
    async fn filed(&self) -> Result<Connection<'_>> {
        self.intake.flush().await?;
        ledger::file_all(&self.database.readers, &self.database.writers).await?;
        self.database.readers.get().await
    }
}

#[async_trait]
impl Store for SqlStore {
    async fn get(&self, address: &Address) -> Result<Option<Row>> {
        Ok(self.rows(records::at(address)).await?.pop())
    }

    async fn list(
        &self,
        of: &Selection,
        after: Option<&Position>,
        limit: usize,
    ) -> Result<Vec<Row>> {
        self.rows(records::page(of, after, limit)).await
    }

    async fn sizes(
        &self,
        of: &Selection,
        after: Option<&Position>,
        limit: usize,
    ) -> Result<Vec<u64>> {
        let query = sql!("SELECT CAST(LENGTH(body) AS BIGINT) FROM records");
        self.database.readers.get().await?.column(query.then(records::page(of, after, limit))).await
    }

    async fn count(&self, of: &Selection) -> Result<u64> {
        let query = sql!("SELECT COUNT(*) FROM records").then(records::among(of));
        self.database.readers.get().await?.one(query).await
    }

    async fn due_outside(
        &self,
        scopes: &[String],
        kind: &str,
        now: Timestamp,
        limit: usize,
    ) -> Result<Vec<Row>> {
        let mut due = sql!("WHERE kind = ? AND due <= ?", kind, now);
        if !scopes.is_empty() {
            due = due.then(sql!("AND scope NOT IN")).then(Sql::list(scopes));
        }
        self.rows(due.then(sql!("ORDER BY due LIMIT ?", limit))).await
    }

    async fn settings(&self, scope: &str, kinds: &[&str]) -> Result<(Version, Vec<Row>)> {
        records::settings(&mut self.database.readers.get().await?, &self.keys, scope, kinds).await
    }

    async fn changed_since(&self, since: Version) -> Result<Vec<(String, Version)>> {
        self.intake.health()?;
        let query = "SELECT scope, version FROM scopes WHERE version > ? ORDER BY version";
        let query = sql!(query, i64::try_from(since).unwrap_or(i64::MAX));
        let rows = self.database.probe.get().await?.fetch(query).await?;
        rows.into_iter().map(|mut fields| Ok((fields.take()?, fields.take()?))).collect()
    }

    async fn commit(&self, transaction: Transaction) -> Result<Option<Version>> {
        if transaction.changes.iter().any(commit::follows_appends) {
            self.intake.flush().await?;
        }
        commit::commit(&self.database.writers, &self.keys, &transaction).await
    }

    async fn purge(&self, now: Timestamp) -> Result<u64> {
        ledger::Filer::default().file_if_large(&self.database.writers).await?;
        let mut connection = self.database.writers.get().await?;
        ledger::forget_old_writers(&mut connection).await?;
        records::purge(&mut connection, now).await
    }

    async fn leases(&self, workspace: &str, period: Period) -> Result<Vec<Lease>> {
        self.intake.flush().await?;
        leases::list(&mut self.database.readers.get().await?, workspace, period).await
    }

    fn append(&self, entry: Entry, charge: Option<Charge>) -> BoxFuture<'static, Result<()>> {
        self.intake.append(&entry, charge.as_ref())
    }

    async fn entries(
        &self,
        filter: &EntryFilter,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<NumberedEntry>> {
        ledger::entries(&mut self.filed().await?, filter, before, limit).await
    }

    async fn usage(&self, filter: &EntryFilter, grain: Grain) -> Result<Vec<Usage>> {
        ledger::usage(&mut self.filed().await?, filter, grain).await
    }
}
