//! The `auth` option, and the guard on discovery. These need no real issuer.

use axum::{Json, Router, routing::get};
use serde_json::json;
use tokio::net::TcpListener;

use super::hosted::{SIGN_IN, visit};
use crate::support::Gateway;

/// A server that turns every request down, and names `issuer`. Returns its port.
async fn closed_server(issuer: String) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let metadata =
        json!({ "resource": format!("http://{address}"), "authorization_servers": [issuer] });
    let router = Router::new()
        .route("/.well-known/oauth-protected-resource", get(Json(metadata)))
        .fallback(reqwest::StatusCode::UNAUTHORIZED);
    tokio::spawn(axum::serve(listener, router).into_future());
    address.port()
}

#[tokio::test]
async fn contradictory_options_are_refused_and_secrets_are_never_returned() {
    let gateway = Gateway::start().await;
    let operator = gateway.operator();
    let url = format!("http://127.0.0.1:{}/mcp", closed_server(String::new()).await);
    for (mut connector, message) in [
        (json!({ "auth": {}, "token": "t" }), "not both"),
        (json!({ "auth": {}, "headers": { "Authorization": "x" } }), "not both"),
        (json!({ "auth": {}, "forwardPrincipal": true }), "needs the scope app"),
        (json!({ "auth": { "scope": "read" } }), "expected `user` or `app`"),
        (json!({ "auth": { "clientSecret": "s" } }), "clientId is required"),
        (json!({ "auth": { "clientId": "c", "privateKey": "nonsense" } }), "private key in PEM"),
        (
            json!({ "auth": { "grant": "clientCredentials", "clientId": "c" } }),
            "needs clientSecret",
        ),
        (json!({ "auth": { "grant": "jwtBearer", "clientId": "c" } }), "either assertion"),
        (json!({ "auth": { "grant": "jwtBearer", "scope": "user" } }), "needs the scope app"),
        (json!({ "auth": { "issuer": "example" } }), "auth: issuer"),
    ] {
        connector["url"] = url.clone().into();
        let problem = operator.post("connectors", connector).await.problem(400);
        assert!(problem.contains(message), "{problem}");
    }

    let auth = json!({ "clientId": "c", "clientSecret": "very-secret" });
    let shown = gateway.connect(json!({ "url": url, "auth": auth })).await;
    assert_eq!(shown["auth"], json!({ "grant": "authorizationCode", "clientId": "c" }));
    let everything = operator.get("connectors").await.text + &operator.get("ledger").await.text;
    assert!(!(everything + &gateway.log()).contains("very-secret"));
}

#[tokio::test]
async fn the_guard_covers_an_issuer_that_a_server_names() {
    let issuer = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    issuer.set_nonblocking(true).unwrap();
    let port = closed_server(format!("http://{}", issuer.local_addr().unwrap())).await;
    let allowed = ["--allow-network", &format!("127.0.0.1:{port}")];
    let gateway = Gateway::builder().guarded().args(&allowed).start().await;
    let url = format!("http://127.0.0.1:{port}/mcp");
    gateway.connect(json!({ "name": "notes", "url": url, "auth": { "scope": "app" } })).await;
    let problem = gateway.operator().post(SIGN_IN, json!({})).await.problem(409);
    assert!(problem.contains("is not a public address"), "{problem}");
    assert!(issuer.accept().is_err());
}

#[tokio::test]
async fn the_client_document_is_served_only_under_a_public_https_url() {
    let local = Gateway::start().await;
    assert_eq!(visit(&format!("{}/oauth/client.json", local.url), "").await.status, 404);

    let mut public =
        Gateway::builder().args(&["--public-url", "https://gate.example.com/"]).start().await;
    let running = connector_cli::DataDir::at(Some(&public.home.data_dir())).unwrap().running();
    let document = visit(&format!("{}/oauth/client.json", running.unwrap().url), "").await.ok();
    assert_eq!(document["client_id"], "https://gate.example.com/oauth/client.json");
    assert_eq!(document["redirect_uris"], json!(["https://gate.example.com/oauth/callback"]));
    public.stop().await;
}
