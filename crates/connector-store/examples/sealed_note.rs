//! Keeps a note, sealed, in a SQLite database, and backs the database up while it is open.

use connector_model::ports::{Address, Change, Expect, Index, Row, Store, Transaction};
use connector_store::{Location, SealingKey, SqlStore, back_up};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let directory = tempfile::tempdir()?;
    let location = Location::directory(&directory);
    let key = SealingKey::generate().expose();
    let store = SqlStore::open(&location, key.parse()?).await?;

    let address = Address { scope: "acme".into(), kind: "note".into(), key: "door".into() };
    let body = b"the code is 4711".to_vec();
    let row = Row { address: address.clone(), revision: 1, index: Index::default(), body };
    let changes = vec![Change::Put(row, Expect::Absent)];
    store.commit(Transaction { changes, ..Transaction::default() }).await?;

    let file = directory.path().join("backup.db");
    back_up(&location, &file).await?;
    store.close().await?;

    let backup = SqlStore::open(&Location::file(file), key.parse()?).await?;
    let note = backup.get(&address).await?.ok_or("the note is missing")?;
    println!("{}", String::from_utf8(note.body)?);
    Ok(())
}
