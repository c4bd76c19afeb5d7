use connector_model::ports::*;
use futures_util::future::join_all;

use crate::support::*;

crate::on_both! {
    a_record_comes_back_whole,
    expectations_decide_and_a_conflict_changes_nothing,
    one_of_many_racing_swaps_wins,
    listings_are_filtered_ordered_and_paged,
    revisions_and_sizes_come_without_bodies,
    due_records_are_claimed_and_expired_ones_purged,
    replicas_claim_different_records,
    deletions_keep_to_their_selection,
    a_body_opens_only_at_its_own_address,
}

async fn a_record_comes_back_whole(site: &Site) {
    let store = site.open().await;
    let odd = "'; --? \0 \u{1}\u{2} é";
    let (tag, user) = (Some(odd.into()), Some(odd.into()));
    let index = Index { created: at(1), tag, user, due: Some(at(2)), expires: Some(at(3)) };
    let full = Row { index, body: vec![0; 100_000], ..row(odd, i64::MIN) };
    let bare = Row { body: Vec::new(), ..row("", 0) };
    put(&store, [bare.clone(), full.clone()]).await;
    assert_eq!(store.get(&full.address).await.unwrap(), Some(full));
    assert_eq!(store.get(&bare.address).await.unwrap(), Some(bare));
    assert_eq!(store.get(&address("\0")).await.unwrap(), None);
}

async fn expectations_decide_and_a_conflict_changes_nothing(site: &Site) {
    let store = site.open().await;
    for (exists, expect, holds) in [
        (true, Expect::Anything, true),
        (true, Expect::Absent, false),
        (true, Expect::Revision(1), true),
        (true, Expect::Revision(9), false),
        (false, Expect::Anything, true),
        (false, Expect::Absent, true),
        (false, Expect::Revision(1), false),
    ] {
        let before = exists.then(|| row("a", 1));
        for (step, after) in [
            (Change::Put(row("a", 2), expect), Some(row("a", 2))),
            (Change::Delete(address("a"), expect), None),
        ] {
            change(&store, [Change::DeleteAll(notes())]).await.unwrap();
            put(&store, before.clone()).await;
            let outcome = change(&store, [Change::Put(row("b", 1), Expect::Absent), step]).await;
            if holds {
                outcome.unwrap()
            } else {
                assert_conflict(outcome)
            }
            let wanted = if holds { after } else { before.clone() };
            assert_eq!(store.get(&address("a")).await.unwrap(), wanted);
            assert_eq!(store.get(&address("b")).await.unwrap().is_some(), holds);
        }
    }
}

async fn one_of_many_racing_swaps_wins(site: &Site) {
    let store = site.open().await;
    for (expect, revision) in [(Expect::Absent, 1), (Expect::Revision(1), 2)] {
        let swap = |n| [Change::Record(entry(n)), Change::Put(row("a", revision), expect)];
        let outcomes = join_all((0..20).map(|n| change(&store, swap(n)))).await;
        outcomes.into_iter().filter(Result::is_err).for_each(assert_conflict);
        assert_eq!(ledger(&store).await.len() as i64, revision);
    }
}

async fn listings_are_filtered_ordered_and_paged(site: &Site) {
    let store = site.open().await;
    let rows =
        [("a", 1, "x", "ann"), ("B", 1, "y", "ann"), ("c", 0, "x", "bob"), ("d", 2, "y", "bob")];
    let rows = rows.map(|(key, created, tag, user)| {
        let (tag, user) = (Some(tag.into()), Some(user.into()));
        Row { index: Index { created: at(created), tag, user, ..Index::default() }, ..row(key, 1) }
    });
    put(&store, rows).await;
    put(
        &store,
        [Row { address: Address { scope: "other".into(), ..address("e") }, ..row("e", 1) }],
    )
    .await;
    assert_eq!(keys_of(store.list(&notes(), None, 2).await.unwrap()), ["d", "a"]);
    let after = Position { created: at(1), key: "a".into() };
    assert_eq!(keys_of(store.list(&notes(), Some(&after), usize::MAX).await.unwrap()), ["B", "c"]);
    for (tag, user, wanted) in [
        (Some("x"), None, &["a", "c"][..]),
        (None, Some("ann"), &["a", "B"]),
        (Some("y"), Some("bob"), &["d"]),
    ] {
        let of = Selection { tag: tag.map(Into::into), user: user.map(Into::into), ..notes() };
        assert_eq!(keys_of(store.list(&of, None, 10).await.unwrap()), wanted);
        assert_eq!(store.count(&of).await.unwrap(), wanted.len() as u64);
    }
}

async fn revisions_and_sizes_come_without_bodies(site: &Site) {
    let store = site.open().await;
    put(&store, (0..300).map(|n| Row { body: vec![0; n], ..row(&n.to_string(), n as i64) })).await;
    let keys: Vec<_> = (0..400).rev().map(|n| n.to_string()).collect();
    let keys: Vec<_> = keys.iter().map(String::as_str).collect();
    let found = store.revisions("acme", "note", &keys).await.unwrap();
    let wanted = |n: u64| (n < 300).then_some(Revision { revision: n as i64, bytes: n });
    assert!(found.into_iter().eq((0..400).rev().map(wanted)));
    assert_eq!(store.revision(&address("7")).await.unwrap(), wanted(7));
    assert_eq!(store.revisions("other", "note", &["7"]).await.unwrap(), [None]);
}

async fn replicas_claim_different_records(site: &Site) {
    let replicas = site.replicas().await;
    put(&replicas[0], (0..200).map(|n| due(&n.to_string(), 0))).await;
    let claims = join_all((0..20).map(|n| claim(&replicas[n % 2], 0, 10, &[]))).await;
    assert!(claims.iter().all(|keys| keys.len() == 10));
    assert_eq!(claims.iter().flatten().collect::<std::collections::HashSet<_>>().len(), 200);
}

async fn due_records_are_claimed_and_expired_ones_purged(site: &Site) {
    let store = site.open().await;
    let rows = [("late", Some(3)), ("now", Some(2)), ("past", Some(1)), ("never", None)];
    let rows = rows.map(|(key, time)| Row {
        index: Index { due: time.map(at), expires: time.map(at), ..Index::default() },
        ..row(key, 1)
    });
    put(&store, rows).await;
    assert_eq!(claim(&store, 2, 9, &["third".into(), "acme".into()]).await, [""; 0]);
    assert_eq!(claim(&store, 2, 9, &["other".into()]).await, ["past", "now"]);
    assert_eq!(claim(&store, 2, 9, &[]).await, [""; 0]);
    // Whoever read it before the claim has lost it.
    assert_conflict(change(&store, [Change::Delete(address("now"), Expect::Revision(1))]).await);
    assert_eq!(claim(&store, 61, 9, &[]).await, ["late"]);
    assert_eq!(claim(&store, 62, 9, &[]).await.len(), 2);
    assert_eq!(store.purge(at(2)).await.unwrap(), 2);
    assert_eq!(keys_of(store.list(&notes(), None, 9).await.unwrap()), ["never", "late"]);
}

async fn deletions_keep_to_their_selection(site: &Site) {
    let store = site.open().await;
    let elsewhere =
        Row { address: Address { scope: "other".into(), ..address("e") }, ..row("e", 1) };
    let tagged = Row { index: Index { tag: Some("x".into()), ..Index::default() }, ..row("t", 1) };
    put(&store, [row("a", 1), tagged, elsewhere.clone()]).await;
    store.append(entry(0), Some(charge("h"))).await.unwrap();
    change(&store, [Change::DeleteAll(Selection { tag: Some("x".into()), ..notes() })])
        .await
        .unwrap();
    assert_eq!(keys_of(store.list(&notes(), None, 9).await.unwrap()), ["a"]);
    change(&store, [Change::DeleteScope("acme".into())]).await.unwrap();
    assert_eq!(store.count(&notes()).await.unwrap(), 0);
    assert_eq!(leases(&store).await, []);
    assert_eq!(ledger(&store).await, [entry(0)]);
    assert_eq!(store.get(&elsewhere.address).await.unwrap(), Some(elsewhere));
}

async fn a_body_opens_only_at_its_own_address(site: &Site) {
    let store = site.open().await;
    put(&store, [row("a", 1), row("b", 1)]).await;
    site.tamper("UPDATE records SET body = (SELECT body FROM records WHERE name = 'a')").await;
    assert_eq!(store.get(&address("a")).await.unwrap(), Some(row("a", 1)));
    assert!(matches!(store.get(&address("b")).await, Err(StoreError::Damaged(_))));
}
