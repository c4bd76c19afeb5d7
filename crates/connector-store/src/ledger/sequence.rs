//! Numbering entries.
//!
//! Every entry passes through [`append`] under one lock, which is held until the commit. So numbers
//! become visible in order and without gaps, and a reader that has seen one has missed none below it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use connector_model::ports::StoreError;

use super::{block, calls, line::Line, totals};
use crate::{
    Result,
    db::{Connection, Lock, Pool, sql, values},
    schema,
};

/// How long an entry stays in the inbox if nobody queries the ledger. The more entries are numbered
/// together, the more of them share a block, a row of totals and a page.
const INTERVAL: Duration = Duration::from_secs(1);
/// The most of the inbox that one transaction takes.
const BATCH_BYTES: usize = 4 << 20;
const BATCH_ROWS: usize = 10_000;

/// Replicas of format 1 know it by this name, and the migration must keep them out.
pub(crate) fn lock() -> Lock {
    Lock::exclusive("filing", "")
}

/// Gives lines the next numbers, and stores them. The caller holds [`lock`].
async fn append(transaction: &mut Connection<'_>, lines: &[Line<'_>]) -> Result<()> {
    let mut next =
        schema::count_up(transaction, "entries", lines.len()).await? + 1 - lines.len() as i64;
    let mut lines: Vec<_> = lines.iter().collect();
    lines.sort_by_key(|line| line.workspace);
    let alike = lines.chunk_by(|a, b| (a.workspace, a.version) == (b.workspace, b.version));
    let mut blocks = Vec::new();
    for lines in alike.flat_map(|lines| lines.chunks(block::MAX_ENTRIES)) {
        blocks.push((next, lines.to_vec()));
        next += lines.len() as i64;
    }
    insert(transaction, &blocks).await
}

/// Stores and indexes blocks, each given as its id and its lines.
async fn insert(to: &mut Connection<'_>, blocks: &[(i64, Vec<&Line<'_>>)]) -> Result<()> {
    let (mut rows, mut keys) = (Vec::new(), Vec::new());
    for (id, lines) in blocks {
        let Some(first) = lines.first() else { continue };
        let items: Vec<_> = lines.iter().map(|line| line.to_item()).collect();
        rows.push(values![*id, i64::from(first.version), first.workspace, block::encode(&items)?]);
        keys.extend(lines.iter().filter_map(|line| Some(calls::key(line.call_id?, *id))));
        // Calls may be waiting for this thread.
        tokio::task::coop::consume_budget().await;
    }
    keys.sort_unstable();
    keys.dedup();
    to.insert(("ledger_blocks", ""), rows, |row| row).await?;
    to.insert(("ledger_calls", ""), keys, |key| values![key]).await?;
    totals::add(
        to,
        blocks.iter().flat_map(|(id, lines)| lines.iter().map(|line| (*id, *line))).collect(),
    )
    .await
}

/// Keeps the inbox short, for those who read the tables with SQL, for as long as it is polled.
pub(crate) async fn keep_up(readers: Arc<Pool>, writers: Arc<Pool>) {
    let mut was_failing = false;
    loop {
        tokio::time::sleep(INTERVAL).await;
        let failure = catch_up(&readers, &writers).await.err();
        if let Some(error) = failure.as_ref().filter(|_| !was_failing) {
            tracing::warn!(%error, "cannot number the ledger's new entries yet");
        }
        was_failing = failure.is_some();
    }
}

/// Numbers everything that was in the inbox when it began.
pub(crate) async fn catch_up(readers: &Pool, writers: &Pool) -> Result<()> {
    let newest = sql!("SELECT MAX(id) FROM ledger_inbox");
    let Some(newest) = readers.get().await?.one::<Option<i64>>(newest).await? else {
        return Ok(());
    };
    loop {
        let mut transaction = writers.begin([lock()]).await?;
        schema::require_known(schema::counter(&mut transaction, "format").await?)?;
        let reached = take_oldest(&mut transaction).await;
        if transaction.finish(reached).await?.is_none_or(|id| id >= newest) {
            return Ok(());
        }
    }
}

/// Like [`catch_up`], in a transaction that holds [`lock`].
pub(super) async fn drain(transaction: &mut Connection<'_>) -> Result<()> {
    let newest: Option<i64> = transaction.one(sql!("SELECT MAX(id) FROM ledger_inbox")).await?;
    let Some(newest) = newest else { return Ok(()) };
    while take_oldest(transaction).await?.is_some_and(|id| id < newest) {}
    Ok(())
}

/// Numbers the oldest rows of the inbox, and returns the id of the last one.
async fn take_oldest(transaction: &mut Connection<'_>) -> Result<Option<i64>> {
    let take = "DELETE FROM ledger_inbox WHERE id IN (SELECT id FROM (
            SELECT id, SUM(size) OVER (ORDER BY id) - size AS earlier FROM (
                SELECT id, LENGTH(lines) AS size FROM ledger_inbox ORDER BY id LIMIT ?
            ) AS oldest
        ) AS summed WHERE earlier < ?) RETURNING id, lines";
    let mut taken = BTreeMap::<i64, Vec<u8>>::new();
    for mut fields in transaction.fetch(sql!(take, BATCH_ROWS, BATCH_BYTES)).await? {
        taken.insert(fields.take()?, fields.take()?);
    }
    let mut lines = Vec::new();
    for bytes in taken.values() {
        lines.extend(decode(transaction, bytes).await?);
    }
    append(transaction, &lines).await?;
    Ok(taken.keys().last().copied())
}

/// The lines up to the first damaged one. The rest are set aside, so that they stop no others. A
/// line of a newer version is an error instead: it waits for a replica that can read it.
async fn decode<'a>(transaction: &mut Connection<'_>, mut rest: &'a [u8]) -> Result<Vec<Line<'a>>> {
    let mut lines = Vec::new();
    loop {
        match Line::read(&mut rest) {
            Ok(Some(line)) => lines.push(line),
            Ok(None) => return Ok(lines),
            Err(StoreError::Damaged(cause)) => {
                tracing::error!(%cause, "ledger entries are damaged, and kept in ledger_damaged");
                let keep = "INSERT INTO ledger_damaged
                    SELECT COALESCE(MAX(id), 0) + 1, ? FROM ledger_damaged";
                transaction.execute(sql!(keep, rest.to_vec())).await?;
                return Ok(lines);
            }
            Err(error) => return Err(error),
        }
    }
}

/// The migration to format 2. The blocks of format 1 held lines. Entries keep their numbers.
pub(crate) async fn convert_blocks(transaction: &mut Connection<'_>) -> Result<()> {
    let mut after = 0;
    loop {
        let page = "SELECT id, lines FROM ledger_blocks_1 WHERE id > ? ORDER BY id LIMIT 128";
        let mut blocks = Vec::<(i64, Vec<u8>)>::new();
        for mut fields in transaction.fetch(sql!(page, after)).await? {
            blocks.push((fields.take()?, fields.take()?));
        }
        let Some((last, _)) = blocks.last() else { break };
        after = *last;
        let mut decoded = Vec::new();
        for (id, bytes) in &blocks {
            decoded.push((*id, decode(transaction, bytes).await?));
        }
        let blocks: Vec<_> =
            decoded.iter().map(|(id, lines)| (*id, lines.iter().collect())).collect();
        insert(transaction, &blocks).await?;
    }
    transaction.script("DROP TABLE ledger_blocks_1").await
}
