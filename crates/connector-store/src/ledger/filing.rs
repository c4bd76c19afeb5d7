//! Moving entries from the inbox into numbered, indexed blocks.
//!
//! A row and five index entries for each entry would cost more than the rest of a call. Here an
//! entry costs one integer, and everything else is paid once for each block.

use std::collections::BTreeMap;

use tokio::task::coop::consume_budget;

use super::{line::Line, rows::Rows};
use crate::{
    Result,
    db::{Connection, Lock, Pool, sql},
    schema,
};

/// The inbox is filed once it holds about this much, or when the ledger is read.
pub(super) const FILING_BYTES: usize = 1 << 20;
/// With many workspaces it waits up to a minute for this much of each: each costs rows every round.
const BYTES_PER_WORKSPACE: usize = 4 << 10;
/// The most of the inbox that one round takes.
const ROUND_BYTES: usize = 4 * FILING_BYTES;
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
    let is_empty = readers.get().await?.fetch(any).await?.is_empty();
    if is_empty { Ok(()) } else { file(writers).await.map(drop) }
}

/// Files the inbox when there is enough in it. Small rounds make small blocks, so an inbox that
/// nobody reads is left to grow.
#[derive(Default)]
pub(crate) struct Filer {
    /// How many workspaces the last filing was for.
    workspaces: usize,
}

impl Filer {
    pub(crate) async fn file_if_large(&mut self, pool: &Pool) -> Result<()> {
        let size = sql!("SELECT COALESCE(SUM(LENGTH(lines)), 0) FROM ledger_inbox");
        let size: u64 = pool.get().await?.one(size).await?;
        // It is asked once for each `FILING_BYTES`, and what is past a round would make a small one.
        let enough = (self.workspaces * BYTES_PER_WORKSPACE)
            .clamp(FILING_BYTES / 2, ROUND_BYTES - FILING_BYTES);
        if size >= enough as u64 {
            self.workspaces = file(pool).await?;
        }
        Ok(())
    }
}

/// Says how many workspaces the widest round was for.
async fn file(pool: &Pool) -> Result<usize> {
    let mut workspaces = 0;
    loop {
        let mut transaction = pool.begin([lock()]).await?;
        let filed = round(&mut transaction).await;
        let filed = transaction.finish(filed).await?;
        workspaces = workspaces.max(filed.workspaces);
        if !filed.may_be_more {
            return Ok(workspaces);
        }
    }
}

pub(super) struct Filed {
    workspaces: usize,
    pub(super) may_be_more: bool,
}

/// Files the oldest of the inbox. The caller holds [`lock`].
pub(super) async fn round(transaction: &mut Connection<'_>) -> Result<Filed> {
    let take = "DELETE FROM ledger_inbox WHERE id IN (SELECT id FROM (
            SELECT id, SUM(size) OVER (ORDER BY id) - size AS earlier FROM (
                SELECT id, LENGTH(lines) AS size FROM ledger_inbox ORDER BY id LIMIT ?
            ) AS oldest
        ) AS summed WHERE earlier < ?) RETURNING id, lines";
    let mut taken = BTreeMap::<i64, Vec<u8>>::new();
    for mut fields in transaction.fetch(sql!(take, ROUND_ROWS, ROUND_BYTES)).await? {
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
    for lines in workspaces.values() {
        consume_budget().await;
        let is_minor = count >= LARGE_ROUND_ENTRIES && lines.len() <= count / MINOR_SHARE;
        for block in lines.chunk_by(|a, b| a.0 == b.0).flat_map(|day| day.chunks(BLOCK_ENTRIES)) {
            rows.add_block(next, block.iter().map(|(_, stored)| *stored), !is_minor)?;
            next += block.len() as i64;
        }
    }
    rows.insert(transaction).await?;
    let bytes: usize = taken.values().map(Vec::len).sum();
    let may_be_more = taken.len() == ROUND_ROWS || bytes >= ROUND_BYTES;
    Ok(Filed { workspaces: workspaces.len(), may_be_more })
}
