//! Finding entries. The [`totals`] give the ranges of blocks that can hold a match, the database
//! passes over those that lack a wanted text, and [`Block::matches`] has the last word.

use std::{cmp::Reverse, ops::RangeInclusive};

use connector_model::ports::{EntryFilter, NumberedEntry, Outcome};

use super::{block::Block, calls, totals};
use crate::{
    Result,
    db::{Connection, Fields, sql},
    error::damaged,
};

/// The most entries that one statement looks through, which keeps it well within its deadline.
const MAX_SPAN: i64 = 1 << 18;
/// The most blocks that one statement returns.
const MAX_BLOCKS: usize = 64;

pub(crate) async fn entries(
    connection: &mut Connection<'_>,
    filter: &EntryFilter,
    before: Option<i64>,
    limit: usize,
) -> Result<Vec<NumberedEntry>> {
    let before = before.unwrap_or(i64::MAX);
    let (mut scan, mut found) = (Scan::new(connection, filter, before).await?, Vec::new());
    while found.len() < limit
        && let Some(block) = scan.next(connection).await?
    {
        for entry in block.matches(filter) {
            found.extend(Some(entry?).filter(|entry| entry.id < before));
        }
    }
    found.truncate(limit);
    Ok(found)
}

/// The blocks that may hold a match, the latest first.
#[derive(Clone)]
pub(super) struct Scan<'a> {
    filter: &'a EntryFilter,
    /// The ids that are left to look through. They do not overlap, and the highest are last.
    ranges: Vec<RangeInclusive<i64>>,
    fetched: Vec<Fields>,
    /// How many blocks to ask for next. It starts low, since one block often fills a page.
    wanted: usize,
}

impl<'a> Scan<'a> {
    pub(super) async fn new(
        connection: &mut Connection<'_>,
        filter: &'a EntryFilter,
        before: i64,
    ) -> Result<Self> {
        let mut days = totals::days(connection, filter, None).await?;
        days.sort_unstable_by_key(|day| Reverse(*day.blocks.end()));
        // An entry is numbered when its call ends, so the ranges of two days can overlap.
        let (mut ranges, mut below) = (Vec::new(), before);
        for day in days.iter().filter(|day| *day.blocks.start() < before) {
            ranges.push(*day.blocks.start()..=(below - 1).min(*day.blocks.end()));
            below = below.min(*day.blocks.start());
        }
        if let (Some(call_id), Some(highest)) = (&filter.call_id, ranges.first()) {
            let blocks = calls::blocks(connection, call_id, below..=*highest.end()).await?;
            ranges = blocks.into_iter().map(|id| id..=id).collect();
        }
        ranges.retain(|range| !range.is_empty());
        ranges.reverse();
        Ok(Self { filter, ranges, fetched: Vec::new(), wanted: 2 })
    }

    pub(super) async fn next(&mut self, connection: &mut Connection<'_>) -> Result<Option<Block>> {
        while self.fetched.is_empty()
            && let Some((first, last)) = self.ranges.pop().map(RangeInclusive::into_inner)
        {
            let mut lowest = first.max(last - MAX_SPAN);
            self.fetched = self.fetch(connection, lowest, last).await?;
            self.fetched.reverse();
            if self.fetched.len() == self.wanted {
                lowest = self.fetched[0].peek()?;
                self.wanted = MAX_BLOCKS.min(self.wanted * 2);
            }
            self.ranges.extend((first < lowest).then(|| first..=lowest - 1));
        }
        self.fetched.pop().map(Block::read).transpose()
    }

    async fn fetch(&self, from: &mut Connection<'_>, first: i64, last: i64) -> Result<Vec<Fields>> {
        let EntryFilter { workspace, outcome, tool, user, .. } = self.filter;
        let mut query = sql!("SELECT * FROM ledger_blocks WHERE id BETWEEN ? AND ?", first, last)
            .and("workspace = ?", workspace.as_ref());
        let holds =
            if from.is_sqlite() { "INSTR(entries, ?) > 0" } else { "STRPOS(entries, ?) > 0" };
        for text in [outcome.map(Outcome::as_str), tool.as_deref(), user.as_deref()] {
            let json = text.map(serde_json::to_string).transpose().map_err(damaged)?;
            query = query.and(holds, json.as_ref());
        }
        from.fetch(query.then(sql!("ORDER BY id DESC LIMIT ?", self.wanted))).await
    }
}
