//! Removing erased bytes from SQLite's files.
//!
//! Deleted text stays in free pages, in the slack of pages in use and in the write-ahead log.
//! `secure_delete` would miss copies that were left when pages were rebalanced, so the file is
//! rewritten.

use std::sync::Arc;

use connector_model::ports::StoreError;
use tokio::{
    sync::Mutex,
    time::{Instant, sleep_until},
};

use crate::{
    Result,
    db::{Connection, Pool, sql},
};

/// A vacuum holds up every write, so the next one waits this many times as long as it took.
const REST: u32 = 4;

/// Notes that a vacuum is needed. If the process dies before it, the next one runs it.
pub(crate) async fn request(transaction: &mut Connection<'_>) -> Result<()> {
    if transaction.is_sqlite() {
        transaction.execute(sql!("INSERT OR IGNORE INTO counters VALUES ('erased', 1)")).await?;
    }
    Ok(())
}

#[derive(Clone)]
pub(crate) struct Vacuum {
    writer: Arc<Pool>,
    not_before: Arc<Mutex<Instant>>,
}

impl Vacuum {
    pub(crate) fn new(writer: Arc<Pool>) -> Self {
        Self { writer, not_before: Arc::new(Mutex::new(Instant::now())) }
    }

    pub(crate) async fn run_if_requested(self) -> Result<()> {
        let mut not_before = self.not_before.lock().await;
        sleep_until(*not_before).await;
        let mut connection = self.writer.get().await?;
        let requested = sql!("SELECT name FROM counters WHERE name = 'erased'");
        if connection.fetch(requested).await?.is_empty() {
            return Ok(());
        }
        let began = Instant::now();
        connection.extend_deadline().await?;
        // The copy that it works on is as large as the database, so it must not be in memory.
        connection.script("PRAGMA temp_store = FILE; VACUUM; PRAGMA temp_store = MEMORY").await?;
        let is_busy = connection.one::<i64>(sql!("PRAGMA wal_checkpoint(TRUNCATE)")).await? != 0;
        *not_before = Instant::now() + began.elapsed() * REST;
        if is_busy {
            let cause = "a reader, such as a backup, is keeping erased data in the write-ahead log";
            return Err(StoreError::Unavailable(cause.into()));
        }
        connection.execute(sql!("DELETE FROM counters WHERE name = 'erased'")).await.map(drop)
    }
}
