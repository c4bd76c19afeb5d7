//! Queries on records.

use connector_model::ports::{
    Address, Expect, Index, Position, Row, Selection, StoreError, Version,
};
use jiff::Timestamp;

use crate::{
    Keyring, Result, SealingKey,
    db::{Connection, Fields, Sql, sql},
};

/// The most records that one purge deletes.
const PURGE_BATCH: usize = 1_000;

const COLUMNS: &str =
    "scope, kind, name, revision, created, tag, user_name, due, expires, sealing_key, body";

pub(crate) fn select(condition: Sql) -> Sql {
    sql!(format!("SELECT {COLUMNS} FROM records")).then(condition)
}

pub(crate) fn at(address: &Address) -> Sql {
    sql!("WHERE scope = ? AND kind = ? AND name = ?", &address.scope, &address.kind, &address.key)
}

pub(crate) fn among(selection: &Selection) -> Sql {
    sql!("WHERE scope = ? AND kind = ?", &selection.scope, &selection.kind)
        .and("tag = ?", selection.tag.as_ref())
        .and("user_name = ?", selection.user.as_ref())
}

pub(crate) fn page(of: &Selection, after: Option<&Position>, limit: usize) -> Sql {
    let mut condition = among(of);
    if let Some(after) = after {
        condition = condition.then(sql!("AND (created, name) < (?, ?)", after.created, &after.key));
    }
    condition.then(sql!("ORDER BY created DESC, name DESC LIMIT ?", limit))
}

pub(crate) fn unseal(keys: &Keyring, mut fields: Fields) -> Result<Row> {
    let address = Address { scope: fields.take()?, kind: fields.take()?, key: fields.take()? };
    let revision = fields.take()?;
    let index = Index {
        created: fields.take()?,
        tag: fields.take()?,
        user: fields.take()?,
        due: fields.take()?,
        expires: fields.take()?,
    };
    let body = keys.get(fields.take()?)?.open(&address, &fields.take::<Vec<u8>>()?)?;
    Ok(Row { address, revision, index, body })
}

/// One statement, so that the version and the records are of one moment.
pub(crate) async fn settings(
    connection: &mut Connection<'_>,
    keys: &Keyring,
    scope: &str,
    kinds: &[&str],
) -> Result<(Version, Vec<Row>)> {
    let query = sql!(format!("SELECT NULL, {COLUMNS} FROM records WHERE scope = ?"), scope)
        .then(sql!("AND kind IN"))
        .then(Sql::list(kinds))
        .then(sql!(format!("UNION ALL SELECT version{}", ", NULL".repeat(11))))
        .then(sql!("FROM scopes WHERE scope = ?", scope));
    let (mut version, mut rows) = (0, Vec::new());
    for mut fields in connection.fetch(query).await? {
        match fields.take()? {
            Some(found) => version = found,
            None => rows.push(unseal(keys, fields)?),
        }
    }
    Ok((version, rows))
}

pub(crate) async fn put(
    transaction: &mut Connection<'_>,
    key: &SealingKey,
    row: &Row,
    expect: Expect,
) -> Result<()> {
    let Row { address, revision, index, body } = row;
    let content = sql!(
        "?, ?, ?, ?, ?, ?, ?, ?)",
        *revision,
        index.created,
        index.tag.as_ref(),
        index.user.as_ref(),
        index.due,
        index.expires,
        key.id(),
        key.seal(address, body)?,
    );
    let set = "SET (revision, created, tag, user_name, due, expires, sealing_key, body) = (";
    let Address { scope, kind, key } = address;
    let insert = sql!("INSERT INTO records VALUES (?, ?, ?,", scope, kind, key);
    let statement = match expect {
        Expect::Absent => insert.then(content).then(sql!("ON CONFLICT DO NOTHING")),
        Expect::Anything => insert.then(content).then(sql!(format!(
            "ON CONFLICT (scope, kind, name) DO UPDATE {set} excluded.revision, excluded.created,
             excluded.tag, excluded.user_name, excluded.due, excluded.expires,
             excluded.sealing_key, excluded.body)"
        ))),
        Expect::Revision(revision) => sql!(format!("UPDATE records {set}"))
            .then(content)
            .then(at(address))
            .and("revision = ?", Some(revision)),
    };
    require(transaction.execute(statement).await? == 1)
}

pub(crate) async fn delete(
    transaction: &mut Connection<'_>,
    address: &Address,
    expect: Expect,
) -> Result<()> {
    let revision = if let Expect::Revision(revision) = expect { Some(revision) } else { None };
    let statement = sql!("DELETE FROM records").then(at(address)).and("revision = ?", revision);
    let deleted = transaction.execute(statement).await?;
    require(match expect {
        Expect::Anything => true,
        Expect::Absent => deleted == 0,
        Expect::Revision(_) => deleted == 1,
    })
}

pub(crate) async fn purge(connection: &mut Connection<'_>, now: Timestamp) -> Result<u64> {
    // The outer test spares a record that is renewed while this waits for it. Adding 0 keeps that
    // test from driving the search.
    let statement = "DELETE FROM records WHERE expires + 0 <= ? AND (scope, kind, name) IN
        (SELECT scope, kind, name FROM records WHERE expires <= ? ORDER BY expires LIMIT ?)";
    connection.execute(sql!(statement, now, now, PURGE_BATCH)).await
}

pub(crate) fn require(precondition: bool) -> Result<()> {
    if precondition { Ok(()) } else { Err(StoreError::Conflict) }
}
