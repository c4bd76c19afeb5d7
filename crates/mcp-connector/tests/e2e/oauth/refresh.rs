//! Tokens that expire or are turned down, and issuers that fail.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;

use super::hosted::{
    COMPLETE, RETURN_URL, SIGN_IN, Scene, account_of, acting_for, assert_ends, location, parameter,
    profile, visit,
};
use crate::support::{Gateway, Rest, postgres, until};

const SHORT_LIFE: Duration = Duration::from_secs(5);

/// Gives alice a token that has expired by the time this returns; the next one lasts. The issuer's
/// `obstacle` is put up first, so that no background work can refresh the token meanwhile.
async fn with_expired_token(scene: &Scene, obstacle: &str) -> Rest {
    let alice = scene.signed_in("alice").await;
    scene.hosted.control("dropAccessTokens", json!({})).await;
    scene.hosted.control("shortenNextToken", json!({ "obstacle": obstacle })).await;
    profile(&alice).await;
    tokio::time::sleep(SHORT_LIFE).await;
    alice
}

async fn held(scene: &Scene, count: u32) {
    let seen = async || (scene.hosted.stat("held").await == count).then_some(());
    until("the refresh to reach the issuer", seen).await;
}

/// Makes a hundred calls while the issuer keeps the refresh waiting.
async fn crowd(scene: &Scene, callers: &[&Rest]) {
    let calls = join_all(callers.iter().cycle().take(100).map(|caller| account_of(caller)));
    let release = async {
        held(scene, 1).await;
        // Time for a second refresh to arrive, if there were to be one.
        tokio::time::sleep(Duration::from_secs(1)).await;
        scene.hosted.control("release", json!({})).await;
    };
    assert_eq!(tokio::join!(calls, release).0, ["alice"; 100]);
}

async fn recovers(alice: &Rest) {
    let works = async || (profile(alice).await["status"] == "completed").then_some(());
    until("a call to get through", works).await;
}

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn a_hundred_parallel_calls_on_an_expired_token_cause_one_refresh() {
    let scene = Scene::start("closed", json!({})).await;
    let alice = with_expired_token(&scene, "holdTokenRequests").await;
    crowd(&scene, &[&alice]).await;
    assert_eq!(scene.hosted.stat("refreshes").await, 1);

    // The rotated token was kept, and a token that the server turns down is replaced once too.
    scene.hosted.control("dropAccessTokens", json!({})).await;
    assert_eq!(join_all((0..100).map(|_| account_of(&alice))).await, ["alice"; 100]);
    assert_eq!(scene.hosted.stat("refreshes").await, 2);
}

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn replicas_share_a_sign_in_and_one_refresh() {
    let database = postgres::new_database().await;
    let replica = || Gateway::builder().replica(&database);
    let scene = Scene::on(replica(), "closed", json!({})).await;
    let second = replica().start().await;
    let there = acting_for(&second.client(&scene.host.key), "bob");

    // Begun on the first, and called back and completed on the second.
    let return_url = json!({ "returnUrl": RETURN_URL });
    let begun = scene.user("bob").post(SIGN_IN, return_url).await.ok();
    let callback = scene.hosted.consent(begun["url"].as_str().unwrap(), "bob").await;
    let back = visit(&callback.replace(&scene.gateway.url, &second.url), "").await;
    let code = parameter(&location(&back), "code");
    there.post(COMPLETE, json!({ "code": code })).await.ok();
    assert_eq!(account_of(&there).await, "bob");

    there.delete(SIGN_IN).await.ok();
    let here = with_expired_token(&scene, "holdTokenRequests").await;
    let there = acting_for(&second.client(&scene.host.key), "alice");
    crowd(&scene, &[&here, &there]).await;
    assert_eq!(scene.hosted.stat("refreshes").await, 1);
}

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn a_token_is_refreshed_before_it_expires_and_no_call_waits() {
    let scene = Scene::start("closed", json!({})).await;
    scene.hosted.set("tokenSeconds", 40).await;
    let alice = scene.signed_in("alice").await;
    // A call that had to wait for the refresh would never be answered.
    scene.hosted.set("holdTokenRequests", true).await;
    until("a refresh", async || {
        assert_eq!(account_of(&alice).await, "alice");
        tokio::time::sleep(Duration::from_millis(200)).await;
        (scene.hosted.stat("held").await == 1).then_some(())
    })
    .await;
}

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn a_confirmed_write_is_sent_again_with_a_refreshed_token_and_runs_once() {
    let scene = Scene::start("closed", json!({})).await;
    let alice = scene.signed_in("alice").await;
    let call = scene.approved(&alice, "notes__create_note").await;
    scene.hosted.control("dropAccessTokens", json!({})).await;
    assert_eq!(alice.act("resume", &call).await.ok()["status"], "completed");
    assert_eq!(scene.hosted.stat("notes").await, json!(["alice create hello"]));
    assert_eq!(scene.gateway.operator().get("credits").await.ok()["used"], 1);
}

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn a_revoked_grant_asks_for_a_sign_in_and_keeps_the_confirmation() {
    let scene = Scene::start("closed", json!({})).await;
    let (alice, bob) = (scene.signed_in("alice").await, scene.signed_in("bob").await);
    let call = scene.approved(&alice, "notes__create_note").await;
    scene.hosted.control("revoke", json!({ "user": "alice" })).await;
    for _ in 0..3 {
        assert_ends(&profile(&alice).await, "signInRequired", "has ended");
    }
    assert_eq!(scene.hosted.stat("refreshes").await, 1);
    let status = alice.get(SIGN_IN).await.ok();
    assert!(status["signedIn"] == false && status["reason"].to_string().contains("invalid_grant"));
    assert_eq!(account_of(&bob).await, "bob");

    scene.hosted.sign_in(&alice, "alice").await;
    assert_eq!(alice.act("resume", &call).await.ok()["status"], "completed");
}

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn an_issuer_that_is_down_is_named_and_costs_no_token() {
    let scene = Scene::start("closed", json!({})).await;
    let alice = with_expired_token(&scene, "issuerDown").await;
    let issuer = scene.hosted.facts["issuer"].as_str().unwrap();
    assert_ends(
        &profile(&alice).await,
        "failed",
        &format!("{issuer}/token answered with HTTP 503"),
    );
    assert!(alice.post(SIGN_IN, json!({})).await.problem(409).contains("HTTP 503"));

    scene.hosted.set("issuerDown", false).await;
    recovers(&alice).await;
}

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn a_refresh_outlives_its_caller_and_is_taken_over_if_its_replica_dies() {
    let mut scene = Scene::start("closed", json!({})).await;
    let alice = with_expired_token(&scene, "holdTokenRequests").await;
    tokio::select! {
        call = profile(&alice) => panic!("{call}"),
        () = held(&scene, 1) => {}
    }
    scene.hosted.control("release", json!({})).await;
    assert_eq!(account_of(&alice).await, "alice");
    assert_eq!(scene.hosted.stat("refreshes").await, 1);

    scene.hosted.control("dropAccessTokens", json!({})).await;
    scene.hosted.set("holdTokenRequests", true).await;
    tokio::select! {
        call = profile(&alice) => panic!("{call}"),
        () = held(&scene, 2) => {}
    }
    scene.gateway.kill().await;
    scene.hosted.set("holdTokenRequests", false).await;
    scene.gateway.restart().await;
    assert_eq!(account_of(&alice).await, "alice");
}
