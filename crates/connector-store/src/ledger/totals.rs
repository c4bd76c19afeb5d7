//! Daily totals. They answer questions of usage, and tell a search which entries it need not read.

use std::{collections::BTreeMap, ops::RangeInclusive};

use connector_model::ports::{EntryFilter, Outcome};
use jiff::Timestamp;

use super::line::Line;
use crate::{
    Result,
    db::{Connection, Fields, Sql, Value, sql, time, values},
};

const DAY_MICROS: i64 = 86_400_000_000;
/// Longer than any name that the service accepts, and short enough for PostgreSQL's indexes.
const MAX_NAME_BYTES: usize = 1_024;

/// Each table, and its key.
const DAYS: (&str, &str) = ("ledger_days", "day, workspace, outcome");
const TOTALS: (&str, &str) = ("ledger_totals", "day, workspace, outcome, user_name, tool");

/// What some entries add up to.
#[derive(Clone, Copy)]
struct Total {
    entries: i64,
    credits: i64,
    first_id: i64,
    last_id: i64,
    first_at: i64,
    last_at: i64,
}

impl Total {
    fn of(id: i64, line: &Line<'_>) -> Self {
        let (credits, at) = (line.credits.into(), line.at);
        Self { entries: 1, credits, first_id: id, last_id: id, first_at: at, last_at: at }
    }

    fn add_to<K: Ord>(self, totals: &mut BTreeMap<K, Self>, key: K) {
        let add = |sum: &mut Self| {
            sum.entries += self.entries;
            sum.credits += self.credits;
            sum.first_id = sum.first_id.min(self.first_id);
            sum.last_id = sum.last_id.max(self.last_id);
            sum.first_at = sum.first_at.min(self.first_at);
            sum.last_at = sum.last_at.max(self.last_at);
        };
        totals.entry(key).and_modify(add).or_insert(self);
    }

    fn after(self, mut key: Vec<Value>) -> Vec<Value> {
        let Self { entries, credits, first_id, last_id, first_at, last_at } = self;
        key.extend(values![entries, credits, first_id, last_id, first_at, last_at]);
        key
    }
}

pub(super) async fn add(to: &mut Connection<'_>, lines: &[(i64, &Line<'_>)]) -> Result<()> {
    let mut totals = BTreeMap::new();
    for (id, line) in lines {
        let day = (line.at.div_euclid(DAY_MICROS), line.workspace, line.outcome);
        let names = [line.user, line.tool].map(|name| clip(name.unwrap_or_default()));
        Total::of(*id, line).add_to(&mut totals, (day, names));
    }
    let (mut days, mut rows) = (BTreeMap::new(), Vec::new());
    for (((day, workspace, outcome), [user, tool]), total) in totals {
        let day = date(time(day * DAY_MICROS)?);
        rows.push(total.after(values![&day, workspace, outcome, user, tool]));
        total.add_to(&mut days, (day, workspace, outcome));
    }
    to.insert((TOTALS.0, &or_add(to, TOTALS)), rows, |row| row).await?;
    let row = |((day, workspace, outcome), total): ((String, &str, &str), Total)| {
        total.after(values![&day, workspace, outcome])
    };
    to.insert((DAYS.0, &or_add(to, DAYS)), days, row).await.map(drop)
}

/// Moves a user's totals to those of no user.
pub(super) async fn anonymize(to: &mut Connection<'_>, workspace: &str, user: &str) -> Result<()> {
    let theirs =
        || sql!("FROM ledger_totals WHERE user_name = ? AND workspace = ?", clip(user), workspace);
    let copy = "INSERT INTO ledger_totals SELECT day, workspace, outcome, '', tool,
        entries, credits, first_id, last_id, first_at, last_at";
    to.execute(sql!(copy).then(theirs()).then(sql!(or_add(to, TOTALS)))).await?;
    to.execute(sql!("DELETE").then(theirs())).await.map(drop)
}

/// `FROM` and `WHERE` for the totals that may count a match. The filter's call id is not applied.
pub(super) fn matching(filter: &EntryFilter) -> Sql {
    let (table, _) = if filter.user.is_some() || filter.tool.is_some() { TOTALS } else { DAYS };
    sql!(format!("FROM {table} WHERE TRUE"))
        .and("workspace = ?", filter.workspace.as_ref())
        .and("outcome = ?", filter.outcome.map(Outcome::as_str))
        .and("user_name = ?", filter.user.as_deref().map(clip))
        .and("tool = ?", filter.tool.as_deref().map(clip))
        .and("day >= ?", filter.since.map(date).as_ref())
        .and("day <= ?", filter.until.map(date).as_ref())
        .and("last_at >= ?", filter.since)
        .and("first_at < ?", filter.until)
}

/// The ids and times that a day's entries lie between.
pub(super) struct Day {
    pub(super) date: String,
    pub(super) ids: RangeInclusive<i64>,
    pub(super) times: RangeInclusive<Timestamp>,
}

/// The days that have [matching] totals.
pub(super) async fn days(
    connection: &mut Connection<'_>,
    filter: &EntryFilter,
) -> Result<Vec<Day>> {
    let query = sql!("SELECT day, MIN(first_id), MAX(last_id), MIN(first_at), MAX(last_at)");
    let rows = connection.fetch(query.then(matching(filter)).then(sql!("GROUP BY day"))).await?;
    let day = |mut row: Fields| {
        Ok(Day {
            date: row.take()?,
            ids: row.take()?..=row.take()?,
            times: row.take()?..=row.take()?,
        })
    };
    rows.into_iter().map(day).collect()
}

/// The end of an `INSERT` that adds to the row which is already there.
fn or_add(connection: &Connection<'_>, (table, key): (&str, &str)) -> String {
    let (min, max) = if connection.is_sqlite() { ("MIN", "MAX") } else { ("LEAST", "GREATEST") };
    format!(
        "ON CONFLICT ({key}) DO UPDATE SET
            entries = {table}.entries + excluded.entries,
            credits = {table}.credits + excluded.credits,
            first_id = {min}({table}.first_id, excluded.first_id),
            last_id = {max}({table}.last_id, excluded.last_id),
            first_at = {min}({table}.first_at, excluded.first_at),
            last_at = {max}({table}.last_at, excluded.last_at)"
    )
}

fn date(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d").to_string()
}

fn clip(name: &str) -> &str {
    &name[..name.floor_char_boundary(MAX_NAME_BYTES)]
}
