use std::{pin::pin, time::Duration};

use connector_model::ports::*;
use futures_util::{FutureExt, future::try_join_all};
use sqlx::{Connection, SqliteConnection};
use tokio::time;

use crate::support::*;

const MIB: usize = 1 << 20;

crate::on_both! { entries_that_pile_up_are_made_to_wait_and_then_refused }

async fn entries_that_pile_up_are_made_to_wait_and_then_refused(site: &Site) {
    const BYTES: usize = 64 << 10;
    let store = site.open().await;
    let (mut answered, mut waiting, mut refused) = (0, Vec::new(), 0);
    // This never yields, so nothing is posted meanwhile.
    for n in 0..128 * MIB / BYTES {
        let large = Entry { detail: Some("x".repeat(BYTES)), ..entry(n) };
        let mut appended = store.append(large, Some(charge("h")));
        match tokio::task::unconstrained(&mut appended).now_or_never() {
            Some(Ok(())) => answered += 1,
            None => waiting.push(appended),
            Some(Err(error)) => {
                assert!(error.to_string().contains("too many ledger entries"), "{error}");
                refused += 1;
            }
        }
    }
    let (taken, has_journal) = (answered + waiting.len(), site.url.starts_with("sqlite"));
    assert_eq!(answered, if has_journal { MIB / BYTES } else { 0 });
    assert_eq!((taken, refused), (32 * MIB / BYTES, 96 * MIB / BYTES));
    try_join_all(waiting).await.unwrap();
    store.append(entry(taken), Some(charge("h"))).await.unwrap();
    assert_eq!(leases(&store).await, [(0, taken as u64 + 1, false)]);
}

#[tokio::test]
async fn work_waits_only_so_long_for_a_connection_or_a_statement() {
    let site = Site::sqlite();
    let store = site.open().await;
    put(&store, [row("before", 1)]).await;
    let mut other = SqliteConnection::connect(&site.url).await.unwrap();
    sqlx::raw_sql("BEGIN IMMEDIATE").execute(&mut other).await.unwrap();

    time::pause();
    let write = |key: &str| {
        store.commit(Transaction { advances: Some(key.into()), ..Transaction::default() })
    };
    let mut writes = [pin!(write("locked out").fuse()), pin!(write("queued").fuse())];
    let mut ends = Vec::new();
    for second in 0..60 {
        for write in &mut writes {
            ends.extend(write.now_or_never().map(|end| (second, end.unwrap_err().to_string())));
        }
        time::advance(Duration::from_millis(1_001)).await;
    }
    time::resume();
    let unavailable = |cause: &str| StoreError::Unavailable(cause.into()).to_string();
    let expected = [(15, "too much work is waiting for it"), (30, "no answer within 30 s")];
    assert_eq!(ends, expected.map(|(second, cause)| (second, unavailable(cause))));

    other.close().await.unwrap();
    put(&store, [row("after", 1)]).await;
    assert_eq!(store.count(&notes()).await.unwrap(), 2);
}
