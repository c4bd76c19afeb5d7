//! One account for the whole workspace.

use futures_util::future::join_all;
use serde_json::json;

use super::hosted::{SIGN_IN, Scene, account_of, assert_ends, profile};

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn an_admin_signs_in_once_for_every_caller() {
    let scene = Scene::start("closed", json!({ "scope": "app" })).await;
    let (admin, alice) = (scene.gateway.key("admin").await, scene.user("alice"));
    assert_ends(&profile(&alice).await, "signInRequired", "ask an admin");
    alice.post(SIGN_IN, json!({})).await.problem(403);

    scene.hosted.sign_in(&admin, "team").await;
    let built = admin.built("notes").await;
    assert_eq!((&built["toolCount"], &built["signInRequired"]), (&json!(3), &json!(false)));
    assert_eq!([account_of(&alice).await, account_of(&scene.host).await], ["team", "team"]);

    let call = scene.approved(&alice, "notes__delete_note").await;
    assert_ends(&alice.act("resume", &call).await.ok(), "signInRequired", "more access");
    scene.hosted.sign_in(&admin, "team").await;
    assert_eq!(alice.act("resume", &call).await.ok()["status"], "completed");

    alice.delete(SIGN_IN).await.problem(403);
    admin.delete(SIGN_IN).await.ok();
    assert_eq!(profile(&alice).await["status"], "signInRequired");
}

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn client_credentials_need_no_one_and_step_up_by_themselves() {
    let auth = |secret| json!({ "grant": "clientCredentials", "clientId": "secret-app", "clientSecret": secret });
    let scene = Scene::start("closed", auth("s3cret:+/\n")).await;
    assert_eq!(account_of(&scene.host).await, "secret-app");
    scene.hosted.control("dropAccessTokens", json!({})).await;
    assert_eq!(join_all((0..20).map(|_| account_of(&scene.host))).await, ["secret-app"; 20]);
    assert_eq!(scene.hosted.stat("appTokens").await, 2);
    let call = scene.approved(&scene.host, "notes__delete_note").await;
    assert_eq!(scene.host.act("resume", &call).await.ok()["status"], "completed");

    let operator = scene.gateway.operator();
    assert!(operator.post(SIGN_IN, json!({})).await.problem(409).contains("its own tokens"));
    operator.patch("connectors/notes", json!({ "auth": auth("wrong") })).await.ok();
    assert_ends(&profile(&scene.host).await, "failed", "invalid_client");
}

#[tokio::test]
#[ignore = "needs real peers; run cargo xtask interop"]
async fn a_private_key_proves_the_client_or_signs_an_assertion() {
    let scene = Scene::start("open", json!({ "scope": "app" })).await;
    let key = &scene.hosted.facts["privateKey"];
    for (mut auth, account) in [
        (json!({ "grant": "clientCredentials" }), "key-app"),
        (json!({ "grant": "jwtBearer", "subject": "robot" }), "robot"),
    ] {
        (auth["clientId"], auth["privateKey"]) = ("key-app".into(), key.clone());
        scene.gateway.operator().patch("connectors/notes", json!({ "auth": auth })).await.ok();
        assert_eq!(account_of(&scene.host).await, account);
    }
}
