//! Moving entries from the inbox into numbered, indexed blocks.
//!
//! A row and five index entries for each entry would cost more than the rest of a call. Here an
//! entry costs one integer, and everything else is paid once for each block.

use std::collections::BTreeMap;

use super::{line::Line, rows::Rows};
use crate::{
    Result,
    db::{Connection, Lock, Pool, sql},
    schema,
};

/// The inbox is filed once it holds about this much, or when the ledger is read.
pub(super) const FILING_BYTES: usize = 1 << 20;
/// The most rows of the inbox that one round takes.
const ROUND_ROWS: usize = 10_000;
const BLOCK_ENTRIES: usize = 256;
/// In a round of this many entries, a workspace with at most 1 in [`MINOR_SHARE`] is left
/// [unindexed](super::index::UNINDEXED), since it would need a row or more for each entry. Its own
/// searches then read at most that share of the ledger; one over all workspaces may read all of it.
const LARGE_ROUND_ENTRIES: usize = 2_048;
const MINOR_SHARE: usize = 64;

pub(crate) fn lock() -> Lock {
    Lock::exclusive("filing", "")
}

/// Files everything that was in the inbox when it began.
pub(crate) async fn file_all(readers: &Pool, writers: &Pool) -> Result<()> {
    let any = sql!("SELECT id FROM ledger_inbox LIMIT 1");
    if readers.get().await?.fetch(any).await?.is_empty() { Ok(()) } else { file(writers).await }
}

/// Small batches make small blocks, so an inbox that nobody reads is left to grow.
pub(crate) async fn file_if_large(pool: &Pool) -> Result<()> {
    let size = sql!("SELECT COALESCE(SUM(LENGTH(lines)), 0) FROM ledger_inbox");
    let size: u64 = pool.get().await?.one(size).await?;
    if size < FILING_BYTES as u64 / 2 { Ok(()) } else { file(pool).await }
}

async fn file(pool: &Pool) -> Result<()> {
    loop {
        let mut transaction = pool.begin([lock()]).await?;
        let more = round(&mut transaction).await;
        if !transaction.finish(more).await? {
            return Ok(());
        }
    }
}

/// Files the oldest of the inbox, and says whether there may be more. The caller holds [`lock`].
pub(super) async fn round(transaction: &mut Connection<'_>) -> Result<bool> {
    let take = "DELETE FROM ledger_inbox WHERE id IN (SELECT id FROM (
            SELECT id, SUM(size) OVER (ORDER BY id) - size AS earlier FROM (
                SELECT id, LENGTH(lines) AS size FROM ledger_inbox ORDER BY id LIMIT ?
            ) AS oldest
        ) AS summed WHERE earlier < ?) RETURNING id, lines";
    let mut taken = BTreeMap::<i64, Vec<u8>>::new();
    for mut fields in transaction.fetch(sql!(take, ROUND_ROWS, FILING_BYTES)).await? {
        taken.insert(fields.take()?, fields.take()?);
    }
    // A decoded line is twice its stored size, so lines wait in their stored form.
    let mut workspaces = BTreeMap::<_, Vec<(i64, &[u8])>>::new();
    for mut rest in taken.values().map(Vec::as_slice) {
        while let (start, Some(line)) = (rest, Line::read(&mut rest)?) {
            let stored = &start[..start.len() - rest.len()];
            workspaces.entry(line.workspace).or_default().push((line.day(), stored));
        }
    }
    let count = workspaces.values().map(Vec::len).sum();
    let mut next = schema::count_up(transaction, "entries", count).await? - count as i64 + 1;
    let mut rows = Rows::default();
    for lines in workspaces.into_values() {
        let is_minor = count >= LARGE_ROUND_ENTRIES && lines.len() <= count / MINOR_SHARE;
        for block in lines.chunk_by(|a, b| a.0 == b.0).flat_map(|day| day.chunks(BLOCK_ENTRIES)) {
            rows.add_block(next, block.iter().map(|(_, stored)| *stored), !is_minor)?;
            next += block.len() as i64;
        }
    }
    rows.insert(transaction).await?;
    Ok(taken.len() == ROUND_ROWS || taken.values().map(Vec::len).sum::<usize>() >= FILING_BYTES)
}
