//! Totals. Each entry is counted at the coarsest level that the filter allows: its day's total,
//! its block's tally, or the entry itself, where its block straddles an end of the span or is not
//! indexed by the tool or user that the filter names.

use std::{
    collections::{BTreeMap, HashSet},
    ops::Range,
};

use connector_model::ports::{EntryFilter, Grain, Outcome, Usage};
use metering::Period;

use super::{
    index,
    line::{DAY_MICROS, Line, named, span, time},
    search::{BlockReader, candidates, terms},
};
use crate::{
    Result,
    db::{Connection, Sql, sql},
};

const MONTH_DAYS: i64 = 31;
const SUMS: &str = "CAST(SUM(entries) AS BIGINT), CAST(SUM(credits) AS BIGINT)";

pub(crate) async fn usage(
    connection: &mut Connection<'_>,
    filter: &EntryFilter,
    grain: Grain,
) -> Result<Vec<Usage>> {
    let mut totals = Totals { grain, sums: BTreeMap::new() };
    let span = span(filter);
    let days =
        (span.start + DAY_MICROS - 1).div_euclid(DAY_MICROS)..span.end.div_euclid(DAY_MICROS);
    if filter.call_id.is_some() {
        totals.add_call(connection, filter).await?;
    } else if filter.tool.is_some() || filter.user.is_some() || days.is_empty() {
        totals.add_blocks(connection, filter, span).await?;
    } else {
        totals.add_blocks(connection, filter, span.start..days.start * DAY_MICROS).await?;
        totals.add_blocks(connection, filter, days.end * DAY_MICROS..span.end).await?;
        totals.add_days(connection, filter, days).await?;
    }
    totals.into_usage()
}

struct Totals {
    grain: Grain,
    /// Calls and credits by workspace, span of time and outcome.
    sums: BTreeMap<(String, String, String), (u64, u64)>,
}

impl Totals {
    /// A month at a time, which the database can sum.
    async fn add_days(
        &mut self,
        connection: &mut Connection<'_>,
        filter: &EntryFilter,
        days: Range<i64>,
    ) -> Result<()> {
        let mut from = days.start;
        loop {
            let next =
                "SELECT day FROM ledger_days WHERE day >= ? AND day < ? ORDER BY day LIMIT 1";
            let next = connection.column::<i64>(sql!(next, from, days.end)).await?;
            let Some(&first) = next.first() else { return Ok(()) };
            let month_end = Period::of(time(first * DAY_MICROS)?).next().start();
            from = days.end.min(month_end.as_microsecond().div_euclid(DAY_MICROS));
            // A list lets the index find one workspace in each day. Its length never changes, so
            // that it is prepared once.
            let month = Sql::list((first..first + MONTH_DAYS).map(|day| day.min(from - 1)));
            let group = if self.grain == Grain::Day { "day, " } else { "" };
            let query = format!("SELECT workspace, MIN(day), outcome, {SUMS} FROM ledger_days");
            let query = (sql!(query).then(sql!("WHERE day IN")).then(month))
                .and("workspace = ?", filter.workspace.as_ref())
                .and("outcome = ?", filter.outcome.map(Outcome::as_str))
                .then(sql!(format!("GROUP BY {group}workspace, outcome")));
            self.add_rows(connection, query).await?;
        }
    }

    async fn add_blocks(
        &mut self,
        connection: &mut Connection<'_>,
        filter: &EntryFilter,
        span: Range<i64>,
    ) -> Result<()> {
        if span.is_empty() {
            return Ok(());
        }
        let (since, until) = (Some(time(span.start)?), Some(time(span.end)?));
        let filter = &EntryFilter { since, until, ..filter.clone() };
        let needs_terms = filter.tool.is_some() || filter.user.is_some();
        let is_exact = || {
            sql!("first_at >= ? AND last_at < ?", span.start, span.end)
                .and("term <> ?", needs_terms.then_some(index::UNINDEXED))
        };
        for part in index::parts(connection, &span, i64::MAX).await? {
            // Rows that count only matches are summed, and the others come back one by one.
            let query = sql!("SELECT CASE WHEN")
                .then(is_exact())
                .then(sql!("THEN NULL ELSE block END,"))
                .then(sql!(format!("workspace, first_at / {DAY_MICROS}, outcome, {SUMS}")))
                .then(terms(filter, part))
                .then(sql!("GROUP BY 1, 2, 3, 4"));
            let mut inexact = HashSet::<(i64, String)>::new();
            for mut fields in connection.fetch(query).await? {
                let block: Option<i64> = fields.take()?;
                let (workspace, day, outcome) = (fields.take()?, fields.take()?, fields.take()?);
                match block {
                    Some(block) => drop(inexact.insert((block, outcome))),
                    None => self.add(workspace, day, outcome, (fields.take()?, fields.take()?))?,
                }
            }
            let blocks = inexact.iter().map(|(block, _)| *block).collect();
            let counts = |block, line: &Line<'_>| {
                line.matches(filter) && inexact.contains(&(block, line.outcome.into()))
            };
            self.add_lines(connection, blocks, counts).await?;
        }
        Ok(())
    }

    async fn add_call(
        &mut self,
        connection: &mut Connection<'_>,
        filter: &EntryFilter,
    ) -> Result<()> {
        let mut blocks = Vec::new();
        for part in index::parts(connection, &span(filter), i64::MAX).await? {
            blocks.extend(connection.column::<i64>(candidates(filter, part, i64::MAX)).await?);
        }
        self.add_lines(connection, blocks, |_, line| line.matches(filter)).await
    }

    async fn add_lines(
        &mut self,
        connection: &mut Connection<'_>,
        blocks: Vec<i64>,
        counts: impl Fn(i64, &Line<'_>) -> bool,
    ) -> Result<()> {
        let mut reader = BlockReader::default();
        reader.queue(blocks);
        while let Some((block, bytes)) = reader.next(connection).await? {
            for line in Line::read_all(&bytes)?.iter().filter(|line| counts(block, line)) {
                let sums = (1, line.credits.into());
                self.add(line.workspace.into(), line.day(), line.outcome.into(), sums)?;
            }
        }
        Ok(())
    }

    async fn add_rows(&mut self, connection: &mut Connection<'_>, query: Sql) -> Result<()> {
        for mut row in connection.fetch(query).await? {
            self.add(row.take()?, row.take()?, row.take()?, (row.take()?, row.take()?))?;
        }
        Ok(())
    }

    fn add(
        &mut self,
        workspace: String,
        day: i64,
        outcome: String,
        more: (u64, u64),
    ) -> Result<()> {
        let format = if self.grain == Grain::Day { "%Y-%m-%d" } else { "%Y-%m" };
        let period = time(day * DAY_MICROS)?.strftime(format).to_string();
        let (calls, credits) = self.sums.entry((workspace, period, outcome)).or_default();
        *calls += more.0;
        *credits += more.1;
        Ok(())
    }

    fn into_usage(self) -> Result<Vec<Usage>> {
        let mut usage = Vec::new();
        for ((workspace, period, outcome), (calls, credits)) in self.sums {
            let outcome: Outcome = named(&outcome)?;
            if outcome.is_call() {
                usage.push(Usage { workspace, period, outcome, calls, credits });
            }
        }
        Ok(usage)
    }
}
