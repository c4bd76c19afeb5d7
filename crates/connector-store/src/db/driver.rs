//! What differs between the two drivers.

use std::{fmt::Write, time::Duration};

use connector_model::ports::StoreError;
use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, Encode, PgConnection, Postgres, Row, Sqlite,
    SqliteConnection, Type, TypeInfo, ValueRef,
    encode::IsNull,
    error::BoxDynError,
    postgres::{PgArgumentBuffer, PgArguments, PgRow, PgTypeInfo, types::Oid},
    query::Query,
    sqlite::{SqliteArguments, SqliteConnectOptions, SqliteRow},
};

use super::{Fields, Sql, Value};
use crate::location::Place;

const SQLITE_SETTINGS: &str = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
    PRAGMA journal_size_limit = 16777216; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -1000";

/// Settings for a session, or with `is_local` for one transaction. The server gives up on a lost
/// replica, and frees its locks, about when the replica does. Every query here has an index, which
/// the planner must use even before it has statistics.
pub(super) fn postgres_settings(is_local: bool) -> String {
    format!(
        "SELECT set_config(name, value, {is_local}) FROM (VALUES
            ('statement_timeout', '5s'), ('idle_in_transaction_session_timeout', '10s'),
            ('default_transaction_isolation', 'read committed'),
            ('enable_seqscan', 'off'), ('jit', 'off'),
            ('synchronous_commit', COALESCE(NULLIF(current_setting('synchronous_commit'), 'off'), 'on'))
        ) AS settings (name, value);"
    )
}

pub(super) enum Driver {
    Sqlite(SqliteConnection),
    Postgres(PgConnection),
    /// Through a pooler, which may give each transaction another session. So nothing is kept in
    /// one: no settings, and no prepared statements.
    Pooled(PgConnection),
}

impl Driver {
    pub(super) async fn connect(place: &Place, busy_wait: Duration) -> sqlx::Result<Self> {
        let (mut driver, settings) = match place {
            Place::Sqlite(path) => {
                let options = SqliteConnectOptions::new().filename(path).busy_timeout(busy_wait);
                let options = options.row_buffer_size(1024).disable_statement_logging();
                (Self::Sqlite(options.connect().await?), SQLITE_SETTINGS.into())
            }
            Place::Postgres { server, is_pooled } => {
                let options = server.clone().disable_statement_logging();
                let direct = if *is_pooled { None } else { Some(options.connect().await) };
                match direct.filter(|direct| !direct.as_ref().is_err_and(is_from_pgbouncer)) {
                    Some(direct) => (Self::Postgres(direct?), postgres_settings(false)),
                    None => {
                        return options.extra_float_digits(None).connect().await.map(Self::Pooled);
                    }
                }
            }
        };
        driver.script(settings).await?;
        Ok(driver)
    }

    /// Runs statements that have no parameters, in one round trip.
    pub(super) async fn script(&mut self, text: String) -> sqlx::Result<()> {
        let script = sqlx::raw_sql(AssertSqlSafe(text));
        match self {
            Self::Sqlite(connection) => script.execute(connection).await.map(drop),
            Self::Postgres(connection) | Self::Pooled(connection) => {
                script.execute(connection).await.map(drop)
            }
        }
    }

    pub(super) async fn execute(&mut self, sql: Sql) -> sqlx::Result<u64> {
        Ok(match self {
            Self::Sqlite(to) => for_sqlite(sql).execute(to).await?.rows_affected(),
            Self::Postgres(to) => for_postgres(sql).execute(to).await?.rows_affected(),
            Self::Pooled(to) => {
                for_postgres(sql).persistent(false).execute(to).await?.rows_affected()
            }
        })
    }

    pub(super) async fn fetch(&mut self, sql: Sql) -> sqlx::Result<Vec<Fields>> {
        match self {
            Self::Sqlite(from) => fields(for_sqlite(sql).fetch_all(from).await?, sqlite_field),
            Self::Postgres(from) => {
                fields(for_postgres(sql).fetch_all(from).await?, postgres_field)
            }
            Self::Pooled(from) => {
                fields(for_postgres(sql).persistent(false).fetch_all(from).await?, postgres_field)
            }
        }
    }

    pub(super) async fn close(self) -> sqlx::Result<()> {
        match self {
            Self::Sqlite(connection) => connection.close().await,
            Self::Postgres(connection) | Self::Pooled(connection) => connection.close().await,
        }
    }
}

/// PgBouncer gives itself away by refusing a startup parameter that every PostgreSQL takes.
fn is_from_pgbouncer(error: &sqlx::Error) -> bool {
    error
        .as_database_error()
        .is_some_and(|refusal| refusal.message().contains("extra_float_digits"))
}

fn for_sqlite(sql: Sql) -> Query<'static, Sqlite, SqliteArguments> {
    let query = sqlx::query(AssertSqlSafe(sql.text));
    sql.values.into_iter().fold(query, |query, value| match value {
        Value::Null => query.bind(None::<i64>),
        Value::Integer(number) => query.bind(number),
        Value::Text(text) => query.bind(text),
        Value::Bytes(bytes) => query.bind(bytes),
    })
}

fn for_postgres(sql: Sql) -> Query<'static, Postgres, PgArguments> {
    let mut pieces = sql.text.split('?');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for (number, piece) in (1..).zip(pieces) {
        let _ = write!(text, "${number}{piece}");
    }
    sql.values.into_iter().fold(sqlx::query(AssertSqlSafe(text)), |query, value| match value {
        Value::Null => query.bind(UntypedNull),
        Value::Integer(number) => query.bind(number),
        Value::Text(text) => query.bind(escape(text)),
        Value::Bytes(bytes) => query.bind(bytes),
    })
}

fn fields<R: Row>(
    rows: Vec<R>,
    field: fn(&R, usize) -> sqlx::Result<Value>,
) -> sqlx::Result<Vec<Fields>> {
    let values = |row: R| (0..row.len()).map(|i| field(&row, i)).collect::<sqlx::Result<Vec<_>>>();
    rows.into_iter().map(|row| Ok(Fields(values(row)?.into_iter()))).collect()
}

fn sqlite_field(row: &SqliteRow, column: usize) -> sqlx::Result<Value> {
    let raw = row.try_get_raw(column)?;
    Ok(match raw.type_info().name() {
        _ if raw.is_null() => Value::Null,
        // One damaged text must not fail a query for all the other rows.
        "TEXT" => Value::Text(String::from_utf8_lossy(row.try_get_unchecked(column)?).into()),
        "BLOB" => Value::Bytes(row.try_get_unchecked(column)?),
        _ => Value::Integer(row.try_get_unchecked(column)?),
    })
}

fn postgres_field(row: &PgRow, column: usize) -> sqlx::Result<Value> {
    let raw = row.try_get_raw(column)?;
    Ok(match raw.type_info().name() {
        _ if raw.is_null() => Value::Null,
        "TEXT" => Value::Text(unescape(row.try_get_unchecked(column)?)),
        "BYTEA" => Value::Bytes(row.try_get_unchecked(column)?),
        _ => Value::Integer(row.try_get(column)?),
    })
}

/// PostgreSQL's text cannot hold NUL. This spelling keeps texts distinct and in order.
fn escape(text: String) -> String {
    if !text.contains(['\0', '\u{1}']) {
        return text;
    }
    text.replace('\u{1}', "\u{1}\u{3}").replace('\0', "\u{1}\u{2}")
}

fn unescape(text: String) -> String {
    if !text.contains('\u{1}') {
        return text;
    }
    text.replace("\u{1}\u{2}", "\0").replace("\u{1}\u{3}", "\u{1}")
}

/// A NULL whose type the server infers from its column.
struct UntypedNull;

impl Type<Postgres> for UntypedNull {
    fn type_info() -> PgTypeInfo {
        PgTypeInfo::with_oid(Oid(0))
    }
}

impl Encode<'_, Postgres> for UntypedNull {
    fn encode_by_ref(&self, _: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        Ok(IsNull::Yes)
    }
}

pub(super) fn classify(error: &sqlx::Error) -> StoreError {
    let Some(refusal) = error.as_database_error() else {
        return StoreError::Unavailable(error.to_string());
    };
    match refusal.code().as_deref() {
        // A serialisation failure or a deadlock.
        Some("40001" | "40P01") => StoreError::Conflict,
        // SQLITE_CORRUPT, SQLITE_NOTADB, and their like in PostgreSQL.
        Some("11" | "26" | "XX001" | "XX002") => StoreError::Damaged(refusal.message().into()),
        _ => StoreError::Unavailable(refusal.message().into()),
    }
}
