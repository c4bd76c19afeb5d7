use std::cell::Cell;

use connector_model::ports::*;
use futures_util::future::join_all;

use crate::support::*;

crate::on_both! {
    a_limit_is_exact_across_replicas,
    a_limit_counts_only_its_selection_and_names_what_was_passed,
    settings_and_other_workspaces_pass_a_burst,
}

async fn a_limit_is_exact_across_replicas(site: &Site) {
    let replicas = site.replicas().await;
    let limit = Change::Limit { of: notes(), records: 100, bytes: u64::MAX };
    let hold = |n: usize| {
        let put = Change::Put(row(&n.to_string(), 1), Expect::Absent);
        change(&replicas[n % 2], [limit.clone(), put, Change::Record(entry(n))])
    };
    let refusals: Vec<_> =
        join_all((0..300).map(hold)).await.into_iter().filter_map(Result::err).collect();
    assert_eq!(refusals.len(), 200);
    assert!(refusals.iter().all(|it| matches!(it, StoreError::OverLimit(Excess::Records(100)))));
    assert_eq!(replicas[0].count(&notes()).await.unwrap(), 100);
    assert_eq!(ledger(&replicas[0]).await.len(), 100);
}

async fn a_limit_counts_only_its_selection_and_names_what_was_passed(site: &Site) {
    let store = site.open().await;
    let hold = |key: &str, user: &str, bytes: usize| {
        let (tag, user) = (Some("held".to_owned()), Some(user.to_owned()));
        let of = Selection { tag: tag.clone(), user: user.clone(), ..notes() };
        let row = Row {
            index: Index { tag, user, ..Index::default() },
            body: vec![0; bytes],
            ..row(key, 1)
        };
        change(
            &store,
            [Change::Put(row, Expect::Anything), Change::Limit { of, records: 9, bytes: 100 }],
        )
    };
    hold("a", "ann", 60).await.unwrap();
    hold("b", "bob", 60).await.unwrap();
    assert!(matches!(hold("c", "ann", 41).await, Err(StoreError::OverLimit(Excess::Bytes(100)))));
    hold("c", "ann", 40).await.unwrap();
    // A record that is replaced counts once.
    hold("a", "ann", 60).await.unwrap();
}

/// Everything is asked for at once, the burst first. What counts is how much of it ends first.
async fn settings_and_other_workspaces_pass_a_burst(site: &Site) {
    const BURST: usize = 1_500;
    let store = site.open().await;
    let (read, written) = (Cell::new(0), Cell::new(0));
    let call = async |n: usize| {
        let key = n.to_string();
        let write = async {
            change(&store, [Change::Put(row(&key, 1), Expect::Absent)]).await.unwrap();
            written.set(written.get() + 1);
        };
        let load = async {
            store.get(&address(&key)).await.unwrap();
            read.set(read.get() + 1);
        };
        tokio::join!(write, load)
    };
    let burst = join_all((0..BURST).map(call));
    let kill_switch = async {
        // The runtime lets a task begin only so many waits before it yields.
        while written.get() == 0 {
            tokio::task::yield_now().await;
        }
        store.settings("acme", &["settings"]).await.unwrap();
        let reads_first = read.get();
        advance(&store, "acme").await;
        let elsewhere = Address { scope: "other".into(), ..address("e") };
        put(&store, [Row { address: elsewhere, ..row("e", 1) }]).await;
        (reads_first, written.get())
    };
    let (_, (reads, writes)) = tokio::join!(burst, kill_switch);
    assert!(reads < BURST && writes < BURST, "it waited for {reads} reads and {writes} writes");
}
