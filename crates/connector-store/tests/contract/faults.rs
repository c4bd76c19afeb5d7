use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use connector_model::ports::*;
use connector_store::{Location, SqlStore};
use sqlx::{Connection, PgConnection};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use crate::support::*;

crate::on_both! { entries_wait_out_a_ledger_that_cannot_be_written }

async fn entries_wait_out_a_ledger_that_cannot_be_written(site: &Site) {
    let store = site.open().await;
    site.tamper("ALTER TABLE writers RENAME TO away").await;
    drop(store.append(entry(0), Some(charge("h"))));
    assert!(store.leases("acme", charge("h").period).await.is_err());
    assert!(store.changed_since(0).await.is_err());
    drop(store.append(entry(1), Some(charge("h"))));
    site.tamper("ALTER TABLE away RENAME TO writers").await;
    eventually(async || store.changed_since(0).await.ok()).await;
    assert_eq!(ledger(&store).await, [entry(0), entry(1)]);
    assert_eq!(leases(&store).await, [(0, 2, false)]);
}

/// A store that was dropped with three entries in its journal, and that file's path and content.
async fn killed_with_a_journal() -> (Site, std::path::PathBuf, Vec<u8>) {
    let site = Site::sqlite();
    let store = site.open().await;
    (0..3).for_each(|n| drop(store.append(entry(n), Some(charge("h")))));
    drop(store);
    let path = site.directory.path().join("store.db-ledger1");
    let content = fs::read(&path).unwrap();
    (site, path, content)
}

#[tokio::test]
async fn a_journal_is_replayed_up_to_its_first_damage() {
    type Damage = fn(&mut Vec<u8>, usize);
    let cases: [(Damage, usize); 6] = [
        (|_, _| {}, 3),
        (|bytes, _| bytes.extend([0; 4096]), 3),
        (|bytes, frame| bytes.truncate(3 * frame - 1), 2),
        (|bytes, frame| bytes.truncate(2 * frame + 5), 2),
        (|bytes, frame| bytes[frame + 20] ^= 1, 1),
        (|bytes, _| bytes[7] = 0xff, 0),
    ];
    for (damage, survivors) in cases {
        let (site, path, mut content) = killed_with_a_journal().await;
        let frame = content.len() / 3;
        damage(&mut content, frame);
        fs::write(path, content).unwrap();
        let store = site.open().await;
        store.append(entry(survivors), None).await.unwrap();
        drop(store);
        assert!(ledger(&site.open().await).await.into_iter().eq((0..=survivors).map(entry)));
    }
}

#[tokio::test]
async fn a_journal_that_was_posted_but_not_emptied_is_not_posted_again() {
    let (site, path, content) = killed_with_a_journal().await;
    drop(site.open().await);
    fs::write(path, content).unwrap();
    let store = site.open().await;
    assert_eq!(ledger(&store).await, [0, 1, 2].map(entry));
    assert_eq!(leases(&store).await, [(0, 3, true)]);
}

/// The faults of a relay between a store and PostgreSQL.
#[derive(Default)]
struct Network {
    /// Connections that carry anything meanwhile go silent for good.
    cut: AtomicBool,
    /// The next commit goes through, and the connection closes in place of the reply.
    lose_a_reply: AtomicBool,
}

async fn open_through_a_relay(site: &Site) -> (SqlStore, Arc<Network>) {
    let mut url = url::Url::parse(&site.url).unwrap();
    let server = url.socket_addrs(|| None).unwrap()[0];
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
    let network = Arc::<Network>::default();
    let faults = Arc::clone(&network);
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay(client, TcpStream::connect(server).await.unwrap(), faults.clone()));
        }
    });
    (SqlStore::open(&Location::url(url.as_str()).unwrap(), keys(KEY)).await.unwrap(), network)
}

async fn relay(mut client: TcpStream, mut server: TcpStream, network: Arc<Network>) -> Option<()> {
    client.set_nodelay(true).and(server.set_nodelay(true)).ok()?;
    loop {
        let (mut request, mut reply) = (Vec::with_capacity(8192), Vec::with_capacity(8192));
        let read = tokio::select! {
            read = client.read_buf(&mut request) => read,
            read = server.read_buf(&mut reply) => read,
        };
        read.ok().filter(|bytes| *bytes > 0)?;
        if network.cut.load(SeqCst) {
            std::future::pending::<()>().await;
        }
        let committed = reply.windows(6).any(|word| word == b"COMMIT");
        if committed && network.lose_a_reply.swap(false, SeqCst) {
            return None;
        }
        server.write_all(&request).await.and(client.write_all(&reply).await).ok()?;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: cargo xtask interop"]
async fn a_commit_whose_reply_is_lost_is_not_made_twice_on_postgres() {
    let (store, network) = open_through_a_relay(&Site::postgres().await).await;
    network.lose_a_reply.store(true, SeqCst);
    store.append(entry(0), Some(charge("h"))).await.unwrap();
    assert!(!network.lose_a_reply.swap(true, SeqCst));
    let uncertain = change(&store, [Change::Record(entry(1))]).await;
    assert!(matches!(uncertain, Err(StoreError::Unavailable(_))));
    assert_eq!(ledger(&store).await, [entry(0), entry(1)]);
    assert_eq!(leases(&store).await, [(0, 1, false)]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: cargo xtask interop"]
async fn a_store_that_is_cut_off_fails_and_then_recovers_on_postgres() {
    let (store, network) = open_through_a_relay(&Site::postgres().await).await;
    store.changed_since(0).await.unwrap();
    network.cut.store(true, SeqCst);
    let (appended, probed, written) = tokio::join!(
        store.append(entry(0), None),
        store.changed_since(0),
        change(&store, [Change::Put(row("a", 1), Expect::Absent)]),
    );
    assert!(appended.is_err() && probed.is_err() && written.is_err());
    network.cut.store(false, SeqCst);
    eventually(async || store.changed_since(0).await.ok()).await;
    assert_eq!(ledger(&store).await, [entry(0)]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: cargo xtask interop"]
async fn a_requirement_holds_back_changes_of_settings_and_nothing_else_on_postgres() {
    let site = Site::postgres().await;
    let store = site.open().await;
    put(&store, [row("slow", 1)]).await;
    let mut other = PgConnection::connect(&site.url).await.unwrap();
    sqlx::raw_sql("BEGIN; SELECT FROM records FOR UPDATE").execute(&mut other).await.unwrap();
    let mut watcher = PgConnection::connect(&site.url).await.unwrap();
    let mut until_waiting = async |count: i64| {
        let query = "SELECT COUNT(*) FROM pg_stat_activity
            WHERE datname = current_database() AND wait_event_type = 'Lock'";
        eventually(async || {
            let waiting: i64 = sqlx::query_scalar(query).fetch_one(&mut watcher).await.unwrap();
            (waiting == count).then_some(())
        })
        .await;
    };
    let write = |key, advances: Option<&str>| {
        store.commit(Transaction {
            requires: vec![("acme".into(), 0)],
            advances: advances.map(Into::into),
            changes: vec![Change::Put(row(key, 2), Expect::Anything)],
        })
    };
    let meanwhile = async {
        until_waiting(1).await;
        write("beside", None).await.unwrap();
        write("elsewhere", Some("other")).await.unwrap();
        let release = async {
            until_waiting(2).await;
            other.close().await.unwrap();
        };
        tokio::join!(write("settings", Some("acme")), release).0
    };
    let (slow, settings) = tokio::join!(write("slow", None), meanwhile);
    assert_eq!((slow.unwrap(), settings.unwrap().is_some()), (None, true));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: cargo xtask interop"]
async fn a_replica_that_goes_silent_loses_its_locks_on_postgres() {
    let site = Site::postgres().await;
    let ((silent, network), other) = (open_through_a_relay(&site).await, site.open().await);
    put(&other, [row("a", 1)]).await;
    let mut blocker = PgConnection::connect(&site.url).await.unwrap();
    sqlx::raw_sql("BEGIN; SELECT FROM records FOR UPDATE").execute(&mut blocker).await.unwrap();
    let edit = |revision| Transaction {
        requires: vec![("acme".into(), 0)],
        advances: Some("acme".into()),
        changes: vec![Change::Put(row("a", revision), Expect::Anything)],
    };
    let cut_in_the_middle = async {
        let query = "SELECT 1 FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))";
        eventually(async || sqlx::query(query).fetch_optional(&mut blocker).await.unwrap()).await;
        network.cut.store(true, SeqCst);
        blocker.close().await.unwrap();
        eventually(async || other.commit(edit(3)).await.ok()).await
    };
    let (lost, version) = tokio::join!(silent.commit(edit(2)), cut_in_the_middle);
    assert!(lost.is_err());
    assert_eq!(
        other.settings("acme", &["note"]).await.unwrap(),
        (version.unwrap(), vec![row("a", 3)])
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL: cargo xtask interop"]
async fn a_deadlock_or_serialisation_failure_is_a_conflict_on_postgres() {
    let site = Site::postgres().await;
    let store = site.open().await;
    site.tamper(
        "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN RAISE USING ERRCODE = NEW.name; END';
        CREATE TRIGGER fail BEFORE INSERT ON records FOR EACH ROW EXECUTE FUNCTION fail()",
    )
    .await;
    for condition in ["deadlock_detected", "serialization_failure"] {
        assert_conflict(change(&store, [Change::Put(row(condition, 1), Expect::Absent)]).await);
    }
}
