use jiff::SignedDuration;
use mcp_auth::{Attempt, Challenge, ClientCredentials, ClientProof, Server, Unattended};
use serde_json::{Value, json};

use crate::network::{ISSUER_METADATA, Network, REVOKE, TOKEN, server};

#[tokio::test]
async fn a_refresh_token_is_kept_until_it_is_rotated() {
    let network = Network::new();
    let mut grant = network.sign_in().await;
    for rotated in [Value::Null, json!("r2"), json!(""), Value::Null] {
        network.change(TOKEN, "refresh_token", rotated);
        grant = network.client().refresh(&grant).await.unwrap();
    }
    let forms = network.forms(TOKEN);
    let sent: Vec<_> = forms[1..].iter().map(|form| &form["refresh_token"]).collect();
    assert_eq!(sent, ["r1", "r1", "r2", "r2"]);
}

#[tokio::test]
async fn only_a_plain_refusal_ends_a_grant() {
    for (status, body, ends) in [
        (400, json!({ "error": "invalid_grant" }), true),
        (200, json!({ "error": "bad_refresh_token" }), true),
        (500, json!({ "error": "invalid_grant" }), false),
        (400, json!({ "error": "temporarily_unavailable" }), false),
        (401, json!({ "error": "invalid_client" }), false),
        (403, json!("<html>"), false),
        (200, json!({ "access_token": "line\nbreak" }), false),
        (307, json!("https://other.test/token"), false),
        (0, Value::Null, false),
    ] {
        let network = Network::new();
        let grant = network.sign_in().await;
        network.answer(TOKEN, status, body);
        let error = network.client().refresh(&grant).await.unwrap_err();
        assert_eq!(error.ends_grant(), ends, "{error}");
    }
}

#[tokio::test]
async fn a_token_is_due_shortly_before_it_expires() {
    for (expires_in, margin) in [
        (json!(3600), Some(300)),
        (json!("60"), Some(15)),
        (json!(0), None),
        (json!(1e300), None),
        (Value::Null, None),
    ] {
        let network = Network::new();
        network.change(TOKEN, "expires_in", expires_in);
        let grant = network.sign_in().await;
        let found = grant.refresh_at().map(|due| grant.expires_at().unwrap().duration_since(due));
        assert_eq!(found, margin.map(SignedDuration::from_secs));
    }
}

#[tokio::test]
async fn both_tokens_are_revoked_where_that_is_offered() {
    let network = Network::new();
    assert!(network.client().revoke(&network.sign_in().await).await.unwrap());
    let forms = network.forms(REVOKE);
    assert_eq!(forms.iter().map(|form| &form["token"]).collect::<Vec<_>>(), ["r1", "a1"]);
    network.change(ISSUER_METADATA, "revocation_endpoint", Value::Null);
    assert!(!network.client().revoke(&network.sign_in().await).await.unwrap());
}

#[tokio::test]
async fn a_secret_is_form_encoded_in_basic_or_sent_in_the_body() {
    let network = Network::new();
    let client = ClientCredentials { id: "a:b".into(), proof: ClientProof::Secret("c+d".into()) };
    let (server, challenge) = (Server { client: Some(client), ..server() }, Challenge::default());
    for methods in [Value::Null, json!(["client_secret_post"])] {
        network.change(ISSUER_METADATA, "token_endpoint_auth_methods_supported", methods);
        let attempt = Attempt::first(&server, &challenge);
        network.client().obtain(attempt, &Unattended::ClientCredentials).await.unwrap();
    }
    let (requests, forms) = (network.sent_to(TOKEN), network.forms(TOKEN));
    assert_eq!(requests[0].headers()["authorization"], "Basic YSUzQWI6YyUyQmQ=");
    assert!(!forms[0].contains_key("client_secret"));
    assert!(!requests[1].headers().contains_key("authorization"));
    assert_eq!((&*forms[1]["client_id"], &*forms[1]["client_secret"]), ("a:b", "c+d"));
}
