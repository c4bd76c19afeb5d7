//! The rows that a round of filing adds.

use std::collections::{BTreeMap, HashMap};

use super::{index, line::Line};
use crate::{
    Result,
    db::{Connection, Value, values},
};

const ADD_TO_DAY: &str = "ON CONFLICT (day, workspace, outcome) DO UPDATE SET
    entries = ledger_days.entries + excluded.entries,
    credits = ledger_days.credits + excluded.credits";

const WIDEN_PART: &str = "ON CONFLICT (part) DO UPDATE SET
    first_at = CASE WHEN excluded.first_at < ledger_parts.first_at
        THEN excluded.first_at ELSE ledger_parts.first_at END,
    last_at = CASE WHEN excluded.last_at > ledger_parts.last_at
        THEN excluded.last_at ELSE ledger_parts.last_at END";

/// Each table's rows, keyed as the table is so that they are inserted in its order.
#[derive(Default)]
pub(super) struct Rows<'a> {
    blocks: Vec<Vec<Value>>,
    calls: Vec<i64>,
    parts: BTreeMap<i64, Tally>,
    terms: BTreeMap<(i64, i64, &'a str, i64, &'a str), Tally>,
    days: BTreeMap<(i64, &'a str, &'a str), Tally>,
}

impl<'a> Rows<'a> {
    /// Adds stored lines of one workspace and day.
    pub(super) fn add_block(
        &mut self,
        block: i64,
        lines: impl Iterator<Item = &'a [u8]>,
        is_indexed: bool,
    ) -> Result<()> {
        let (mut bytes, mut alike) = (Vec::new(), HashMap::<_, Tally>::new());
        let (mut workspace, mut day, part) = ("", 0, index::part_of(block));
        for mut stored in lines {
            bytes.extend_from_slice(stored);
            let Some(line) = Line::read(&mut stored)? else { continue };
            (workspace, day) = (line.workspace, line.day());
            let names = is_indexed.then_some((line.tool, line.user, line.confirmed_by));
            alike
                .entry((names.unwrap_or_default(), line.outcome))
                .or_default()
                .add(Tally::of(&line));
            self.calls.extend(line.call_id.map(|id| index::call_key(id, block)));
        }
        bytes.shrink_to_fit();
        self.blocks.push(values![block, workspace, bytes]);
        for (((tool, user, confirmer), outcome), tally) in alike {
            let terms = [
                Some(if is_indexed { index::term(None, None) } else { index::UNINDEXED }),
                tool.map(|_| index::term(tool, None)),
                user.map(|_| index::term(None, user)),
                tool.and(user).map(|_| index::term(tool, user)),
                confirmer.map(index::confirmer_term),
            ];
            for term in terms.into_iter().flatten() {
                self.terms.entry((part, term, workspace, block, outcome)).or_default().add(tally);
            }
            self.days.entry((day, workspace, outcome)).or_default().add(tally);
            self.parts.entry(part).or_default().add(tally);
        }
        Ok(())
    }

    pub(super) async fn insert(mut self, to: &mut Connection<'_>) -> Result<()> {
        self.calls.sort_unstable();
        self.calls.dedup();
        to.insert(("ledger_blocks", ""), self.blocks, |row| row).await?;
        to.insert(("ledger_calls", ""), self.calls, |key| values![key]).await?;
        to.insert(("ledger_terms", ""), self.terms, |(key, tally)| {
            let (part, term, workspace, block, outcome) = key;
            let Tally { entries, credits, first_at, last_at } = tally;
            values![part, term, workspace, block, outcome, entries, credits, first_at, last_at]
        })
        .await?;
        to.insert(("ledger_days", ADD_TO_DAY), self.days, |((day, workspace, outcome), tally)| {
            values![day, workspace, outcome, tally.entries, tally.credits]
        })
        .await?;
        to.insert(("ledger_parts", WIDEN_PART), self.parts, |(part, tally)| {
            values![part, tally.first_at, tally.last_at]
        })
        .await?;
        Ok(())
    }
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
