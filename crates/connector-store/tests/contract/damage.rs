use connector_model::{Paging, ports::*, records::Record};
use connector_store::{SqlStore, back_up, rotate_key};
use serde::{Deserialize, Serialize};

use crate::support::*;

crate::on_both! {
    unreadable_records_fail_what_needs_them_and_stop_nothing_else,
    a_damaged_record_stops_no_backup_or_rotation,
    damaged_ledger_lines_are_set_aside,
}

#[derive(Debug, Serialize, Deserialize)]
struct Note {
    key: String,
}

impl Record for Note {
    const KIND: &'static str = "note";

    fn key(&self) -> String {
        self.key.clone()
    }

    fn index(&self) -> Index {
        Index::default()
    }
}

/// Three damaged notes, which are due and are listed before the one that is sound.
async fn with_damage(site: &Site, store: &SqlStore) {
    let note =
        |key: &str, time| Row { body: format!(r#"{{"key":"{key}"}}"#).into(), ..due(key, time) };
    put(store, [note("x", 0), note("y", 0), due("z", 0), note("sound", 1)]).await;
    site.tamper(&format!(
        "UPDATE records SET body = {} WHERE name = 'x';
         UPDATE records SET sealing_key = sealing_key + 1 WHERE name = 'y'",
        site.bytes(&"00".repeat(50))
    ))
    .await;
}

async fn unreadable_records_fail_what_needs_them_and_stop_nothing_else(site: &Site) {
    let opened = site.open().await;
    with_damage(site, &opened).await;
    let store: &dyn Store = &opened;
    let claim = async |limit| store.claim_due::<Note>(at(1), at(60), limit, &[]).await.unwrap();
    assert!(claim(3).await.is_empty());
    assert_eq!(claim(1).await[0].1.key, "sound");
    assert_eq!(store.unreadable(), 3);

    let page = store.page::<Note>(&notes(), &Paging::default()).await.unwrap();
    assert_eq!(page.items.iter().map(|note| &note.key).collect::<Vec<_>>(), ["sound"]);
    for key in ["x", "y", "z"] {
        assert!(store.load::<Note>("acme", key).await.unwrap_err().to_string().contains("damaged"));
    }
    assert!(store.every::<Note>(&notes()).await.is_err());
    assert!(matches!(store.settings("acme", &["note"]).await, Err(StoreError::Damaged(_))));
    assert_eq!(store.unreadable(), 3);

    // One of a newer version is left for a newer replica, and no listing passes over it.
    put(&opened, [Row { body: br#"2{"key":"new"}"#.into(), ..due("new", 0) }]).await;
    assert!(claim(9).await.is_empty());
    assert_eq!(store.unreadable(), 4);
    assert!(store.page::<Note>(&notes(), &Paging::default()).await.is_err());
}

async fn a_damaged_record_stops_no_backup_or_rotation(site: &Site) {
    let both = || keys(&format!("{OTHER_KEY} {KEY}"));
    rotate_from_first_key(site, both()).await;
    let file = site.directory.path().join("backup");
    assert_eq!(back_up(&site.location(), &file).await.unwrap().records, 4);
    let store = SqlStore::open(&site.location(), keys(OTHER_KEY)).await.unwrap();
    assert!(store.get(&address("sound")).await.unwrap().is_some());
    assert!(store.get(&address("x")).await.is_err());
}

async fn rotate_from_first_key(site: &Site, both: connector_store::Keyring) {
    let store = site.open().await;
    with_damage(site, &store).await;
    drop(store);
    // PostgreSQL takes a moment to notice that a replica has gone.
    let rotated = eventually(async || rotate_key(&site.location(), &both).await.ok()).await;
    assert_eq!((rotated.resealed, rotated.damaged), (2, vec![address("x"), address("y")]));
}

async fn damaged_ledger_lines_are_set_aside(site: &Site) {
    let store = site.open().await;
    site.tamper(&format!("INSERT INTO ledger_inbox (lines) VALUES ({})", site.bytes("7f00"))).await;
    store.append(entry(0), None).await.unwrap();
    assert_eq!(ledger(&store).await, [entry(0)]);
    assert_eq!(site.number("SELECT COUNT(*) FROM ledger_damaged").await, Some(1));
}
