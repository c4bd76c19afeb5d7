//! Applying a [`Transaction`].

use connector_model::ports::{Change, Transaction, Version};

use crate::{
    Keyring, Result, SealingKey,
    db::{Connection, Lock, Pool, Sql, sql},
    leases, ledger,
    records::{self, require},
    schema,
};

/// Shared by those who seal, so that after a rotation no record can appear under the old key.
pub(crate) fn sealing_lock() -> Lock {
    Lock::exclusive("sealing", "")
}

/// Whether earlier appends must be in the database before `change` is made.
pub(crate) fn follows_appends(change: &Change) -> bool {
    !matches!(change, Change::Put(..) | Change::Delete(..) | Change::DeleteAll(_))
}

pub(crate) async fn commit(
    pool: &Pool,
    keys: &Keyring,
    transaction: &Transaction,
) -> Result<Option<Version>> {
    let mut connection = pool.begin(locks(transaction)).await?;
    let outcome = apply(&mut connection, keys, transaction).await;
    connection.finish(outcome).await
}

/// Transactions that only require a scope's version share its lock, and so run side by side.
fn locks(transaction: &Transaction) -> Vec<Lock> {
    let of = |scope: &str| Lock::exclusive("scope", scope);
    let mut locks = vec![sealing_lock().shared()];
    locks.extend(transaction.requires.iter().map(|(scope, _)| of(scope).shared()));
    locks.extend(transaction.advances.as_deref().map(of));
    if transaction.changes.iter().any(|change| matches!(change, Change::EraseUser { .. })) {
        locks.push(ledger::filing_lock());
    }
    locks
}

async fn apply(
    connection: &mut Connection<'_>,
    keys: &Keyring,
    transaction: &Transaction,
) -> Result<Option<Version>> {
    let key = keys.get(check_versions(connection, &transaction.requires).await?)?;
    for change in &transaction.changes {
        make(connection, key, change).await?;
    }
    let Some(scope) = &transaction.advances else { return Ok(None) };
    // The counter stays locked until the commit, so versions become visible in order.
    let version = schema::count_up(connection, "version", 1).await?;
    let advance = "INSERT INTO scopes VALUES (?, ?)
        ON CONFLICT (scope) DO UPDATE SET version = excluded.version";
    connection.execute(sql!(advance, scope, version)).await?;
    Ok(Some(version.unsigned_abs()))
}

/// Checks `requires`, and in the same round trip finds the id of the key to seal with.
async fn check_versions(
    connection: &mut Connection<'_>,
    requires: &[(String, Version)],
) -> Result<i64> {
    let query = "SELECT NULL, value FROM counters WHERE name = 'sealing_key'
        UNION ALL SELECT scope, version FROM scopes WHERE scope IN";
    let query = sql!(query).then(Sql::list(requires.iter().map(|(scope, _)| scope)));
    let mut found = std::collections::HashMap::<Option<String>, i64>::new();
    for mut fields in connection.fetch(query).await? {
        found.insert(fields.take()?, fields.take()?);
    }
    let value = |name| found.get(&name).copied().unwrap_or(0);
    for (scope, version) in requires {
        require(value(Some(scope.clone())).unsigned_abs() == *version)?;
    }
    Ok(value(None))
}

async fn make(connection: &mut Connection<'_>, key: &SealingKey, change: &Change) -> Result<()> {
    match change {
        Change::Put(row, expect) => records::put(connection, key, row, *expect).await,
        Change::Delete(address, expect) => records::delete(connection, address, *expect).await,
        Change::DeleteAll(selection) => {
            let delete = sql!("DELETE FROM records").then(records::among(selection));
            connection.execute(delete).await.map(drop)
        }
        Change::DeleteScope(scope) => {
            connection.execute(sql!("DELETE FROM records WHERE scope = ?", scope)).await?;
            connection
                .execute(sql!("DELETE FROM leases WHERE workspace = ?", scope))
                .await
                .map(drop)
        }
        Change::EraseUser { scope, user } => {
            let delete = "DELETE FROM records WHERE scope = ? AND user_name = ?";
            connection.execute(sql!(delete, scope, user)).await?;
            ledger::erase(connection, scope, user).await
        }
        Change::Lease(charge, change) => leases::change(connection, charge.into(), change).await,
        Change::Record(entry) => ledger::record(connection, entry).await,
    }
}
