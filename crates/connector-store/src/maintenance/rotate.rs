//! Changing the sealing key.

use connector_model::ports::{Address, Row};

use super::require_file;
use crate::{
    Error, Keyring, Location, Result,
    commit::sealing_lock,
    db::{Connection, Pool, sql},
    location::{ANNOUNCEMENT_PREFIX, announcement},
    records, schema,
};

/// Records resealed in one transaction.
const PAGE: usize = 32;

/// Seals everything with the first of `keys`, after which the others are not needed. Returns how
/// many records it resealed. If it is cut short, nothing is lost, and it can be run again.
///
/// Replicas on PostgreSQL go on serving, once each has been started with the same first key. A
/// SQLite database must not be in use.
pub async fn rotate_key(location: &Location, keys: &Keyring) -> Result<u64, Error> {
    require_file(location)?;
    let _lock = location.lock().await?;
    let pool = Pool::new(location.announcing(keys), 1);
    if schema::format(&mut pool.get().await?).await? == 0 {
        return Err(Error::Missing(location.to_string()));
    }
    schema::prepare(&pool, keys).await?;
    switch(&pool, keys).await?;

    let (mut resealed, mut after) = (0, None);
    loop {
        let mut transaction = pool.begin([sealing_lock().shared()]).await?;
        let page = reseal_page(&mut transaction, keys, after.as_ref()).await;
        let Some((count, last)) = transaction.finish(page).await? else { break };
        (resealed, after) = (resealed + count, Some(last));
    }
    pool.close().await;
    Ok(resealed)
}

/// Has every writer use the new key.
async fn switch(pool: &Pool, keys: &Keyring) -> Result<(), Error> {
    let mut transaction = pool.begin([sealing_lock()]).await?;
    if !transaction.is_sqlite() {
        let others = "SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database()
            AND starts_with(application_name, ?) AND application_name <> ?";
        let others = sql!(others, ANNOUNCEMENT_PREFIX, &announcement(keys));
        if transaction.one::<u64>(others).await? > 0 {
            return Err(Error::ReplicaLacksKey);
        }
    }
    let switched = schema::seal_with(&mut transaction, keys.first().id()).await;
    Ok(transaction.finish(switched).await?)
}

/// Reseals the next records, and returns how many and the last address. Past the last record, it
/// retires the old keys.
async fn reseal_page(
    transaction: &mut Connection<'_>,
    keys: &Keyring,
    after: Option<&Address>,
) -> Result<Option<(u64, Address)>> {
    let key = keys.first();
    // Another rotation would undo this one's work.
    records::require(schema::counter(transaction, "sealing_key").await? == key.id())?;
    let rest = after.map_or(sql!(""), |Address { scope, kind, key }| {
        sql!("WHERE (scope, kind, name) > (?, ?, ?)", scope, kind, key)
    });
    let page = records::select(rest.then(sql!("ORDER BY scope, kind, name LIMIT ?", PAGE)));
    let (mut count, mut last) = (0, None);
    for fields in transaction.fetch(page).await? {
        let Row { address, body, .. } = records::unseal(keys, fields)?;
        let sealed = key.seal(&address, &body)?;
        // A record that was written meanwhile has the new key already.
        let update = sql!("UPDATE records SET sealing_key = ?, body = ?", key.id(), sealed);
        let update = update.then(records::at(&address)).and("sealing_key <> ?", Some(key.id()));
        count += transaction.execute(update).await?;
        last = Some(address);
    }
    if last.is_none() {
        transaction.execute(sql!("DELETE FROM sealing_keys WHERE id <> ?", key.id())).await?;
    }
    Ok(last.map(|last| (count, last)))
}
