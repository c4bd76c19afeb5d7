//! Each user signs in when the server asks, and acts as themselves.

use serde_json::{Value, json};

use super::hosted::{SIGN_IN, Scene, account_of, assert_ends, profile};
use crate::support::{Rest, until};

async fn tools(caller: &Rest, query: &str) -> Vec<Value> {
    let found = caller.get(&format!("tools?query={query}")).await.ok();
    found["results"].as_array().unwrap().iter().map(|tool| tool["tool"].clone()).collect()
}

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn two_users_sign_in_to_one_connector_and_each_acts_as_themselves() {
    let mut scene = Scene::start("closed", json!({})).await;
    let operator = scene.gateway.operator();
    assert_eq!(operator.get("connectors/notes").await.ok()["signInRequired"], true);
    let (alice, bob) = (scene.user("alice"), scene.user("bob"));
    assert_eq!(tools(&alice, "notebook").await, ["notes"]);
    let asked = alice.call("notes", json!({})).await;
    assert_ends(&asked, "signInRequired", "ask the user to sign in to notes");
    let link = format!("{}/oauth/sign-in/default/notes?user=alice", scene.gateway.url);
    assert_eq!(asked["signInUrl"], link);
    assert_ends(&profile(&scene.host).await, "failed", "principal_required");
    assert!(scene.host.post(SIGN_IN, json!({})).await.problem(400).contains("principal_required"));

    let status = scene.hosted.sign_in(&alice, "alice").await;
    assert_eq!((&status["signedIn"], &status["scopes"]), (&json!(true), &json!(["notes:use"])));
    assert_eq!(alice.call("notes", json!({})).await["status"], "completed");
    assert_eq!(profile(&bob).await["status"], "signInRequired");
    scene.hosted.sign_in(&bob, "bob").await;
    assert_eq!(scene.hosted.stat("registrations").await, 1);

    scene.gateway.restart().await;
    assert_eq!([account_of(&alice).await, account_of(&bob).await], ["alice", "bob"]);
    assert!(tools(&alice, "").await.contains(&json!("notes__list_salaries")));
    assert!(!tools(&bob, "").await.contains(&json!("notes__list_salaries")));
    assert_eq!(bob.call("notes__list_salaries", json!({})).await["gate"], "tool_enabled");
    assert_eq!(tools(&scene.user("carol"), "").await, ["notes"]);
    assert_eq!(operator.get("credits").await.ok()["used"], 2);
}

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn a_confirmed_write_outlasts_a_401_and_a_step_up() {
    let scene = Scene::start("open", json!({})).await;
    let alice = scene.user("alice");
    for (tool, reason) in
        [("notes__create_note", "needs a sign-in"), ("notes__delete_note", "needs more access")]
    {
        let call = scene.approved(&alice, tool).await;
        assert_ends(&alice.act("resume", &call).await.ok(), "signInRequired", reason);
        scene.hosted.sign_in(&alice, "alice").await;
        assert_eq!(alice.act("resume", &call).await.ok()["status"], "completed");
    }
    assert_eq!(
        scene.hosted.stat("notes").await,
        json!(["alice create hello", "alice delete hello"])
    );
    assert_eq!(alice.get(SIGN_IN).await.ok()["scopes"], json!(["notes:delete", "notes:use"]));
    assert_eq!(scene.gateway.operator().get("credits").await.ok()["used"], 2);
}

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn a_challenge_in_a_result_asks_for_a_sign_in_and_never_resends_a_write() {
    let scene = Scene::start("meta", json!({})).await;
    let alice = scene.user("alice");
    assert_ends(&profile(&alice).await, "signInRequired", "needs a sign-in");
    let call = scene.approved(&alice, "notes__create_note").await;
    assert_ends(&alice.act("resume", &call).await.ok(), "signInRequired", "as a new call");

    scene.hosted.sign_in(&alice, "alice").await;
    assert_eq!(account_of(&alice).await, "alice");
    assert_eq!(alice.act("resume", &call).await.ok()["status"], "signInRequired");
    assert_eq!(scene.hosted.stat("notes").await, json!([]));
    let again = scene.approved(&alice, "notes__create_note").await;
    assert_eq!(alice.act("resume", &again).await.ok()["status"], "completed");
}

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn changing_accounts_unasked_voids_a_confirmation() {
    let scene = Scene::start("open", json!({})).await;
    let alice = scene.signed_in("alice").await;
    for signs_out_first in [false, true] {
        let call = scene.approved(&alice, "notes__create_note").await;
        if signs_out_first {
            alice.delete(SIGN_IN).await.ok();
            assert_eq!(profile(&alice).await["status"], "signInRequired");
        }
        scene.hosted.sign_in(&alice, "other").await;
        assert_eq!(alice.act("resume", &call).await.ok()["status"], "refused");
    }
    assert_eq!(scene.hosted.stat("notes").await, json!([]));
}

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn signing_out_revokes_one_users_tokens() {
    let scene = Scene::start("closed", json!({})).await;
    let (alice, bob) = (scene.signed_in("alice").await, scene.signed_in("bob").await);
    bob.delete(&format!("{SIGN_IN}?user=alice")).await.problem(403);
    let ended = alice.delete(SIGN_IN).await.ok();
    assert_eq!(ended, json!({ "wasSignedIn": true, "revoked": true, "reason": null }));
    assert_eq!(scene.hosted.stat("liveUsers").await, json!(["bob"]));
    assert_eq!(profile(&alice).await["status"], "signInRequired");
    assert_eq!(alice.delete(SIGN_IN).await.ok()["wasSignedIn"], false);
    assert_eq!(account_of(&bob).await, "bob");

    scene.gateway.operator().delete("connectors/notes").await.ok();
    let is_empty = async || (scene.hosted.stat("liveUsers").await == json!([])).then_some(());
    until("deleting the connector to revoke the rest", is_empty).await;
}

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn a_sign_out_holds_while_the_issuer_is_down_and_is_revoked_later() {
    let scene = Scene::start("closed", json!({})).await;
    let alice = scene.signed_in("alice").await;
    scene.hosted.set("issuerDown", true).await;
    let ended = scene.gateway.operator().delete(&format!("{SIGN_IN}?user=alice")).await.ok();
    assert!(ended["reason"].as_str().unwrap().contains("HTTP 503"), "{ended}");
    assert_eq!(profile(&alice).await["status"], "signInRequired");
    assert_eq!(scene.hosted.stat("liveUsers").await, json!(["alice"]));
    scene.hosted.set("issuerDown", false).await;
    let is_empty = async || (scene.hosted.stat("liveUsers").await == json!([])).then_some(());
    until("the revocation", is_empty).await;
}

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn erasure_revokes_tokens_and_does_not_wait_for_their_issuer() {
    let scene = Scene::start("closed", json!({})).await;
    let operator = scene.gateway.operator();
    let live = async || {
        let mut users: Vec<String> =
            serde_json::from_value(scene.hosted.stat("liveUsers").await).unwrap();
        users.sort();
        json!(users)
    };
    for name in ["alice", "bob", "carol", "dave"] {
        scene.signed_in(name).await;
    }
    scene.hosted.set("issuerDown", true).await;
    // Bob's tokens are already waiting to be revoked when he is erased.
    assert_eq!(operator.delete(&format!("{SIGN_IN}?user=bob")).await.ok()["revoked"], false);
    for name in ["alice", "bob"] {
        operator.delete(&format!("users/{name}")).await.ok();
        assert_eq!(profile(&scene.user(name)).await["status"], "signInRequired");
    }
    assert_eq!(live().await, json!(["alice", "bob", "carol", "dave"]));
    scene.hosted.set("issuerDown", false).await;
    until("two revocations", async || (live().await == json!(["carol", "dave"])).then_some(()))
        .await;
    assert_eq!(account_of(&scene.user("carol")).await, "carol");

    operator.delete("").await.ok();
    until("the workspace's revocations", async || (live().await == json!([])).then_some(())).await;
}

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn a_server_that_requires_dpop_gets_proofs_before_and_after_a_refresh() {
    let scene = Scene::start("dpop", json!({})).await;
    let alice = scene.signed_in("alice").await;
    assert_eq!(account_of(&alice).await, "alice");
    scene.hosted.control("dropAccessTokens", json!({})).await;
    assert_eq!(account_of(&alice).await, "alice");
    assert_eq!(scene.hosted.stat("refreshes").await, 1);
}

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn an_id_token_signs_a_user_in_without_a_browser() {
    let scene = Scene::start("closed", json!({})).await;
    let client = json!({ "clientId": "secret-app", "clientSecret": "s3cret:+/" });
    let mut auth = client.clone();
    auth["identityProvider"] = client;
    auth["identityProvider"]["issuer"] = scene.hosted.facts["issuer"].clone();
    scene.gateway.operator().patch("connectors/notes", json!({ "auth": auth })).await.ok();
    let alice = scene.user("alice");
    let complete = |token| alice.post(super::hosted::COMPLETE, json!({ "idToken": token }));
    assert!(complete("forged").await.problem(409).contains("invalid_grant"));
    complete("id-token-of-alice").await.ok();
    assert_eq!(account_of(&alice).await, "alice");
}
