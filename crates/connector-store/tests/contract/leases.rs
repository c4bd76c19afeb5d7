use connector_model::ports::{LeaseChange::*, *};

use crate::support::*;

crate::on_both! { a_lease_follows_its_changes, appends_are_charged_until_the_lease_closes }

async fn a_lease_follows_its_changes(site: &Site) {
    let store = site.open().await;
    let grant = |credits| Grant { credits, expires: at(10) };
    let apply = |step| change(&store, [Change::Lease(charge("h"), step)]);
    for (step, wanted) in [
        (Spend, (0, 1, false)),
        (Refund, (0, 0, false)),
        (grant(9), (9, 0, false)),
        (Spend, (9, 1, false)),
        (grant(-4), (5, 1, false)),
        (CloseIfExpired(at(9)), (5, 1, false)),
        (CloseIfExpired(at(10)), (5, 1, true)),
        (Refund, (4, 0, true)),
    ] {
        apply(step.clone()).await.unwrap();
        assert_eq!(leases(&store).await, [wanted], "{step:?}");
    }
    assert_conflict(apply(Spend).await);
    assert_conflict(apply(grant(1)).await);
}

async fn appends_are_charged_until_the_lease_closes(site: &Site) {
    let store = site.open().await;
    // An entry is taken even if nobody waits for it.
    drop(store.append(entry(0), Some(charge("a"))));
    change(&store, [Change::Lease(charge("a"), CloseIfExpired(at(0)))]).await.unwrap();
    drop(store.append(entry(1), Some(charge("a"))));
    drop(store.append(entry(2), Some(charge("b"))));
    drop(store.append(entry(3), None));
    assert_eq!(leases(&store).await, [(0, 1, true), (0, 1, false)]);
    let credits: Vec<_> = ledger(&store).await.iter().map(|entry| entry.credits).collect();
    assert_eq!(credits, [1, 0, 1, 1]);
}
