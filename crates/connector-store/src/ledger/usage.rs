//! Adding entries up: from the [`totals`], but for days of which a filter picks only some entries.

use std::collections::BTreeMap;

use connector_model::ports::{EntryFilter, Grain, Outcome, Usage};
use jiff::SignedDuration;

use super::{block::named, search::Scan, totals};
use crate::{
    Result,
    db::{Connection, sql},
};

/// `connection` must be in a snapshot, so that no entry is counted in both ways or in neither.
pub(crate) async fn usage(
    connection: &mut Connection<'_>,
    filter: &EntryFilter,
    grain: Grain,
) -> Result<Vec<Usage>> {
    let length = if grain == Grain::Day { "2027-01-31".len() } else { "2027-01".len() };
    let mut sums = BTreeMap::<(String, String, String), (u64, u64)>::new();
    let mut to_count = Vec::new();
    if filter.call_id.is_some() {
        to_count.push(filter.clone());
    } else {
        let select = format!(
            "SELECT workspace, SUBSTR(day, 1, {length}), outcome,
                CAST(SUM(entries) AS BIGINT), CAST(SUM(credits) AS BIGINT)"
        );
        let mut query = sql!(select).then(totals::matching(connection, filter));
        // Only the first day and the last can be cut.
        for bound in [filter.since, filter.until].into_iter().flatten() {
            for day in totals::days(connection, filter, Some(bound)).await? {
                let (first, last) = day.times.into_inner();
                let since = filter.since.max(Some(first));
                let end = last + SignedDuration::from_micros(1);
                let until = Some(filter.until.map_or(end, |until| until.min(end)));
                let is_new = to_count.iter().all(|other: &EntryFilter| other.since != since);
                if is_new && (since, until) != (Some(first), Some(end)) {
                    query = query.and("day <> ?", Some(&day.date));
                    to_count.push(EntryFilter { since, until, ..filter.clone() });
                }
            }
        }
        for mut row in connection.fetch(query.then(sql!("GROUP BY 1, 2, 3"))).await? {
            sums.insert((row.take()?, row.take()?, row.take()?), (row.take()?, row.take()?));
        }
    }
    for filter in &to_count {
        let mut scan = Scan::new(connection, filter, i64::MAX).await?;
        while let Some(block) = scan.next(connection).await? {
            for found in block.matches(filter) {
                let entry = found?.entry;
                let period = totals::date(entry.at)[..length].to_owned();
                let key = (entry.workspace.to_string(), period, entry.outcome.as_str().into());
                let (calls, credits) = sums.entry(key).or_default();
                (*calls, *credits) = (*calls + 1, *credits + u64::from(entry.credits));
            }
        }
    }
    let mut usage = Vec::new();
    for ((workspace, period, outcome), (calls, credits)) in sums {
        let outcome: Outcome = named(&outcome)?;
        usage.extend(outcome.is_call().then_some(Usage {
            workspace,
            period,
            outcome,
            calls,
            credits,
        }));
    }
    Ok(usage)
}
