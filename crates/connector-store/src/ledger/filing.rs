//! Moving entries from the inbox into numbered, indexed blocks.
//!
//! A row and five index entries for each entry would cost more than the rest of a call. Here an
//! entry costs one integer, and everything else is paid once for each block.

use std::collections::{BTreeMap, HashMap};

use super::{index, line::Line};
use crate::{
    Result,
    db::{Connection, Lock, Pool, Value, sql},
    schema,
};

/// The inbox is filed once it holds about this much, or when the ledger is read.
pub(super) const FILING_BYTES: usize = 1 << 20;
/// The most rows of the inbox that one round takes.
const ROUND_ROWS: usize = 10_000;
const BLOCK_ENTRIES: usize = 256;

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
    let mut workspaces = BTreeMap::<_, Vec<_>>::new();
    for bytes in taken.values() {
        for line in Line::read_all(bytes)? {
            workspaces.entry(line.workspace).or_default().push(line);
        }
    }
    let count = workspaces.values().map(Vec::len).sum();
    let mut next = schema::count_up(transaction, "entries", count).await? - count as i64 + 1;
    let mut rows = Rows::default();
    let days = workspaces.values().flat_map(|lines| lines.chunk_by(|a, b| a.day() == b.day()));
    for block in days.flat_map(|lines| lines.chunks(BLOCK_ENTRIES)) {
        rows.add_block(next, block)?;
        next += block.len() as i64;
    }
    rows.insert(transaction).await?;
    Ok(taken.len() == ROUND_ROWS || taken.values().map(Vec::len).sum::<usize>() >= FILING_BYTES)
}

#[derive(Clone, Copy)]
struct Tally {
    entries: i64,
    credits: i64,
    first_at: i64,
    last_at: i64,
}

impl Default for Tally {
    fn default() -> Self {
        Self { entries: 0, credits: 0, first_at: i64::MAX, last_at: i64::MIN }
    }
}

impl Tally {
    fn of(line: &Line<'_>) -> Self {
        Self { entries: 1, credits: line.credits.into(), first_at: line.at, last_at: line.at }
    }

    fn add(&mut self, other: Self) {
        self.entries += other.entries;
        self.credits += other.credits;
        self.first_at = self.first_at.min(other.first_at);
        self.last_at = self.last_at.max(other.last_at);
    }
}

/// What one round adds to each table, keyed as the table is.
#[derive(Default)]
struct Rows<'a> {
    blocks: Vec<Value>,
    calls: Vec<i64>,
    parts: BTreeMap<i64, Tally>,
    terms: BTreeMap<(i64, i64, &'a str, i64, &'a str), Tally>,
    days: BTreeMap<(&'a str, i64, &'a str), Tally>,
}

impl<'a> Rows<'a> {
    fn add_block(&mut self, block: i64, lines: &[Line<'a>]) -> Result<()> {
        let Some(first) = lines.first() else { return Ok(()) };
        let (workspace, part) = (first.workspace, index::part_of(block));
        self.blocks.extend([block.into(), workspace.into(), Line::write_all(lines)?.into()]);
        let mut alike = HashMap::<_, Tally>::new();
        for line in lines {
            let likeness = (line.tool, line.user, line.confirmed_by, line.outcome);
            alike.entry(likeness).or_default().add(Tally::of(line));
            self.calls.extend(line.call_id.map(|id| index::call_key(id, block)));
        }
        for ((tool, user, confirmer, outcome), tally) in alike {
            let terms = [
                Some(index::term(None, None)),
                tool.map(|_| index::term(tool, None)),
                user.map(|_| index::term(None, user)),
                tool.and(user).map(|_| index::term(tool, user)),
                confirmer.map(index::confirmer_term),
            ];
            for term in terms.into_iter().flatten() {
                self.terms.entry((part, term, workspace, block, outcome)).or_default().add(tally);
            }
            self.days.entry((workspace, first.day(), outcome)).or_default().add(tally);
            self.parts.entry(part).or_default().add(tally);
        }
        Ok(())
    }

    async fn insert(mut self, transaction: &mut Connection<'_>) -> Result<()> {
        transaction.insert("ledger_blocks", 3, self.blocks, "").await?;

        self.calls.sort_unstable();
        self.calls.dedup();
        let calls = self.calls.into_iter().map(Value::from).collect();
        transaction.insert("ledger_calls", 1, calls, "").await?;

        let mut terms = Vec::new();
        for ((part, term, workspace, block, outcome), tally) in self.terms {
            terms.extend([
                part.into(),
                term.into(),
                workspace.into(),
                block.into(),
                outcome.into(),
            ]);
            terms.extend(
                [tally.entries, tally.credits, tally.first_at, tally.last_at].map(Value::from),
            );
        }
        transaction.insert("ledger_terms", 9, terms, "").await?;

        let mut days = Vec::new();
        for ((workspace, day, outcome), Tally { entries, credits, .. }) in self.days {
            days.extend([
                workspace.into(),
                day.into(),
                outcome.into(),
                entries.into(),
                credits.into(),
            ]);
        }
        let add = "ON CONFLICT (workspace, day, outcome) DO UPDATE SET
            entries = ledger_days.entries + excluded.entries,
            credits = ledger_days.credits + excluded.credits";
        transaction.insert("ledger_days", 5, days, add).await?;

        let parts =
            self.parts.into_iter().flat_map(|(part, all)| [part, all.first_at, all.last_at]);
        let parts = parts.map(Value::from).collect();
        let widen = "ON CONFLICT (part) DO UPDATE SET
            first_at = CASE WHEN excluded.first_at < ledger_parts.first_at
                THEN excluded.first_at ELSE ledger_parts.first_at END,
            last_at = CASE WHEN excluded.last_at > ledger_parts.last_at
                THEN excluded.last_at ELSE ledger_parts.last_at END";
        transaction.insert("ledger_parts", 3, parts, widen).await
    }
}
