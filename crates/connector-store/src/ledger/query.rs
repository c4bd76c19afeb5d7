//! Searching the ledger, and adding it up.
//!
//! Entries are indexed only by workspace and call, since each index costs every call. For the other
//! filters, the [`totals`] give the ranges of ids that can hold a match, and those are scanned.

use std::{cmp::Reverse, collections::BTreeMap, ops::RangeInclusive};

use connector_model::ports::{EntryFilter, Grain, NumberedEntry, Outcome, Usage};

use super::{line, totals};
use crate::{
    Result,
    db::{Connection, Sql, sql},
};

/// The most entries that one statement scans, which keeps it well within its deadline.
const SCAN_ENTRIES: i64 = 1 << 18;
/// As in the index `ledger_entries_by_call`.
const CALL_INDEX_SPAN: i64 = 4_096;

type Ids = RangeInclusive<i64>;

pub(crate) async fn entries(
    connection: &mut Connection<'_>,
    filter: &EntryFilter,
    before: Option<i64>,
    limit: usize,
) -> Result<Vec<NumberedEntry>> {
    let highest = before.map_or(i64::MAX, |before| before.saturating_sub(1));
    let days = totals::days(connection, filter).await?;
    let days = days.iter().map(|day| *day.ids.start()..=highest.min(*day.ids.end()));
    let mut found = Vec::new();
    for ids in candidates(connection, filter, days.collect()).await? {
        let query = sql!("SELECT *").then(matching(filter, &ids));
        let query = query.then(sql!("ORDER BY id DESC LIMIT ?", limit - found.len()));
        for row in connection.fetch(query).await? {
            found.push(line::from_row(row)?);
        }
        if found.len() == limit {
            break;
        }
    }
    Ok(found)
}

/// `connection` must be in a snapshot, so that no entry is counted in both ways or in neither.
pub(crate) async fn usage(
    connection: &mut Connection<'_>,
    filter: &EntryFilter,
    grain: Grain,
) -> Result<Vec<Usage>> {
    // A day's totals will do unless the filter picks only some of the entries that they count.
    let mut partial = Vec::new();
    if filter.call_id.is_some() || filter.since.is_some() || filter.until.is_some() {
        partial = totals::days(connection, filter).await?;
        partial.retain(|day| {
            filter.call_id.is_some()
                || filter.since.is_some_and(|since| *day.times.start() < since)
                || filter.until.is_some_and(|until| *day.times.end() >= until)
        });
    }
    let period_length = match grain {
        Grain::Day => "2027-01-31".len(),
        Grain::Month => "2027-01".len(),
    };
    let sum = |day: Sql, calls: &str, rows: Sql| {
        let sums = format!("CAST(SUM({calls}) AS BIGINT), CAST(SUM(credits) AS BIGINT)");
        (sql!("SELECT workspace, SUBSTR(").then(day))
            .then(sql!(format!(", 1, {period_length}), outcome, {sums}")))
            .then(rows)
            .then(sql!("GROUP BY 1, 2, 3"))
    };
    let mut queries = Vec::new();
    if filter.call_id.is_none() {
        let other_days = |rows: Sql, day: &totals::Day| rows.and("day <> ?", Some(&day.date));
        let rows = partial.iter().fold(totals::matching(filter), other_days);
        queries.push(sum(sql!("day"), "entries", rows));
    }
    for day in partial {
        for ids in candidates(connection, filter, vec![day.ids]).await? {
            // Entries are numbered when they end, so those of other days may lie among these.
            let of_day = sql!("AND at BETWEEN ? AND ?", *day.times.start(), *day.times.end());
            queries.push(sum(sql!("?", &day.date), "1", matching(filter, &ids).then(of_day)));
        }
    }

    let mut sums = BTreeMap::<(String, String, String), (u64, u64)>::new();
    for query in queries {
        for mut row in connection.fetch(query).await? {
            let (calls, credits) = sums.entry((row.take()?, row.take()?, row.take()?)).or_default();
            *calls += row.take::<u64>()?;
            *credits += row.take::<u64>()?;
        }
    }
    let mut usage = Vec::new();
    for ((workspace, period, outcome), (calls, credits)) in sums {
        let outcome: Outcome = line::named(outcome)?;
        if outcome.is_call() {
            usage.push(Usage { workspace, period, outcome, calls, credits });
        }
    }
    Ok(usage)
}

/// `FROM` and `WHERE` for the entries among `ids` that match.
pub(super) fn matching(filter: &EntryFilter, ids: &Ids) -> Sql {
    sql!("FROM ledger_entries WHERE id BETWEEN ? AND ?", *ids.start(), *ids.end())
        .and("workspace = ?", filter.workspace.as_ref())
        .and("outcome = ?", filter.outcome.map(Outcome::as_str))
        .and("user_name = ?", filter.user.as_ref())
        .and("tool = ?", filter.tool.as_ref())
        .and("call_id = ?", filter.call_id.as_ref())
        .and("at >= ?", filter.since)
        .and("at < ?", filter.until)
}

/// The parts of `ranges` that may hold a match, the highest first.
async fn candidates(
    connection: &mut Connection<'_>,
    filter: &EntryFilter,
    ranges: Vec<Ids>,
) -> Result<Vec<Ids>> {
    let scans = scans(ranges);
    let Some(call_id) = &filter.call_id else { return Ok(scans) };
    let mut found = Vec::new();
    for ids in scans {
        let spans = ids.start() / CALL_INDEX_SPAN..=ids.end() / CALL_INDEX_SPAN;
        let query = sql!("SELECT MIN(id), MAX(id) FROM ledger_entries WHERE call_id = ?", call_id)
            .then(sql!(format!("AND id / {CALL_INDEX_SPAN} IN")))
            .then(Sql::padded_list(spans))
            .then(sql!(format!("GROUP BY id / {CALL_INDEX_SPAN} ORDER BY 1 DESC")));
        for mut row in connection.fetch(query).await? {
            found.push(row.take::<i64>()?.max(*ids.start())..=row.take::<i64>()?.min(*ids.end()));
        }
    }
    Ok(found)
}

/// Covers the ids of `ranges` once each, the highest first, in pieces that one statement can scan.
pub(super) fn scans(mut ranges: Vec<Ids>) -> Vec<Ids> {
    ranges.sort_unstable_by_key(|range| Reverse(*range.end()));
    let (mut scans, mut ceiling) = (Vec::new(), i64::MAX);
    for range in ranges {
        ceiling = ceiling.min(*range.end());
        while ceiling >= *range.start() {
            let start = (ceiling - SCAN_ENTRIES + 1).max(*range.start());
            scans.push(start..=ceiling);
            ceiling = start - 1;
        }
    }
    scans
}
