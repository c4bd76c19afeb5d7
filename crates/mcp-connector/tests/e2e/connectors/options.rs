//! Changing some of a connector's options without disturbing the others.

use serde_json::json;

use crate::support::Gateway;

#[tokio::test]
async fn an_update_from_a_stale_view_changes_nothing() {
    let gateway = Gateway::start().await;
    let (_server, operator) = (gateway.with_shop().await, gateway.operator());
    let seen = operator.get("connectors/shop").await.ok()["revision"].take();
    operator.patch("connectors/shop/tools/get_order", json!({ "enabled": false })).await.ok();
    operator.post("connectors/shop/rebuild", json!({})).await.ok();
    assert_eq!(operator.built("shop").await["revision"], seen, "no option has changed");

    let describe = |text| json!({ "revision": seen, "description": text });
    let first = operator.patch("connectors/shop", describe("Coffee.")).await.ok();
    assert_ne!(first["revision"], seen);
    let stale = operator.patch("connectors/shop", describe("Tea.")).await.problem(409);
    assert!(stale.contains("has been changed"), "{stale}");
    assert_eq!(operator.get("connectors/shop").await.ok()["description"], "Coffee.");
}

#[tokio::test]
async fn part_of_auth_can_change_and_its_secret_stays_with_its_issuer() {
    let gateway = Gateway::start().await;
    let (server, operator) = (gateway.with_shop().await, gateway.operator());
    let change = async |patch| operator.patch("connectors/shop", patch).await;
    let auth = json!({ "clientId": "us", "clientSecret": "hush", "resource": server.url() });
    change(json!({ "auth": auth })).await.ok();

    let changes = json!({ "authChanges": { "scopes": ["orders"], "resource": null } });
    let changed = change(changes).await.ok();
    let expected = json!({ "grant": "authorizationCode", "clientId": "us", "scopes": ["orders"] });
    assert_eq!((&changed["auth"], &changed["authSecrets"]), (&expected, &json!(["clientSecret"])));

    let moved = change(json!({ "authChanges": { "issuer": server.url() } })).await;
    assert!(moved.problem(400).contains("clientSecret"));
    assert!(
        change(json!({ "authChanges": { "scopse": [] } })).await.problem(400).contains("scopse")
    );
    for misspelt in [json!({ "tokn": null }), json!({ "authChanges": { "scopse": null } })] {
        assert!(change(misspelt).await.problem(400).contains("unknown field"));
    }
    assert_eq!(change(json!({ "auth": {} })).await.ok()["authSecrets"], json!([]));
}
