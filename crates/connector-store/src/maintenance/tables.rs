//! Copying every table from one database to another, of either kind.

use crate::{
    Result,
    db::{Connection, Sql, sql},
    schema,
};

/// What a copy holds.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Copied {
    /// How many records.
    pub records: u64,
    /// The [ids](crate::SealingKey::id) of the keys that open it.
    pub keys: Vec<i64>,
}

/// Rows to a page where a row may be large, and where it is small.
const FEW: usize = 32;
const MANY: usize = 4_096;

/// A table's name, its first columns (which are unique and indexed) and its rows to a page.
type Table = (&'static str, &'static [&'static str], usize);

const IN_EVERY_FORMAT: &[Table] = &[
    ("counters", &["name"], MANY),
    ("sealing_keys", &["id"], MANY),
    ("records", &["scope", "kind", "name"], FEW),
    ("leases", &["workspace", "period", "holder"], MANY),
    ("writers", &["id"], MANY),
    ("ledger_inbox", &["id"], FEW),
    ("ledger_blocks", &["id"], 8 * FEW),
    ("ledger_calls", &["packed"], MANY),
];

/// The other tables of each format. A copy keeps its source's format, so that a backup made before
/// an upgrade is a way back.
const BY_FORMAT: [&[Table]; schema::FORMAT as usize] = [
    &[
        ("scopes", &["scope"], MANY),
        ("ledger_parts", &["part"], MANY),
        ("ledger_terms", &["part", "term", "workspace", "block", "outcome"], MANY),
        ("ledger_days", &["day", "workspace", "outcome"], MANY),
    ],
    &[
        ("scope_versions", &["scope"], MANY),
        ("versions", &["version"], MANY),
        ("ledger_days", &["day", "workspace", "outcome"], MANY),
        ("ledger_totals", &["day", "user_name", "workspace", "outcome", "tool"], MANY),
        ("ledger_damaged", &["id"], FEW),
    ],
];

/// Fills an empty database, a page at a time.
pub(super) async fn copy(
    from: &mut Connection<'_>,
    to: &mut Connection<'_>,
    format: i64,
) -> Result<Copied> {
    schema::migrate(to, 0, format).await?;
    to.execute(sql!("DELETE FROM counters")).await?;
    let mut records = 0;
    for &(table, key, page) in IN_EVERY_FORMAT.iter().chain(BY_FORMAT[format as usize - 1]) {
        let rows = copy_table(from, to, table, key, page).await?;
        records += if table == "records" { rows } else { 0 };
    }
    to.execute(sql!("DELETE FROM counters WHERE name = 'moved'")).await?;
    Ok(Copied { records, keys: to.column(sql!("SELECT id FROM sealing_keys")).await? })
}

async fn copy_table(
    from: &mut Connection<'_>,
    to: &mut Connection<'_>,
    table: &str,
    key: &[&str],
    page: usize,
) -> Result<u64> {
    // The target numbers the inbox's rows itself.
    let (target, skip) =
        if table == "ledger_inbox" { ("ledger_inbox (lines)", 1) } else { (table, 0) };
    let order = key.join(", ");
    let (mut rest, mut copied) = (sql!(""), 0);
    loop {
        let query = sql!(format!("SELECT * FROM {table}")).then(rest);
        let rows = from.fetch(query.then(sql!(format!("ORDER BY {order} LIMIT ?"), page))).await?;
        let Some(last) = rows.last().map(|row| row.0.as_slice()) else { return Ok(copied) };
        let after = Sql::list(last.iter().take(key.len()).cloned());
        rest = sql!(format!("WHERE ({order}) >")).then(after);
        copied += rows.len() as u64;
        to.insert((target, ""), rows, |row| row.0.skip(skip).collect()).await?;
    }
}
