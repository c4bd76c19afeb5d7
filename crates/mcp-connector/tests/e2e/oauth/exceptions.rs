//! Issuers that stray from the specification are refused, until an admin states how they do.

use axum::{
    Form, Json, Router,
    http::StatusCode,
    routing::{get, post},
};
use base64::prelude::*;
use mcp_testkit::Server;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::hosted::{SIGN_IN, parameter};
use crate::support::Gateway;

/// An issuer that lists no PKCE methods, calls itself `{its URL}{alias}`, and takes only assertions
/// that are addressed to its token endpoint.
async fn issuer(alias: &str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let endpoint = format!("{url}/token");
    let metadata = json!({
        "issuer": format!("{url}{alias}"),
        "authorization_endpoint": format!("{url}/authorize"),
        "token_endpoint": endpoint,
    });
    let token = async move |Form(form): Form<Value>| {
        let claims = form["client_assertion"].as_str().unwrap().split('.').nth(1).unwrap();
        let claims = BASE64_URL_SAFE_NO_PAD.decode(claims).unwrap();
        if serde_json::from_slice::<Value>(&claims).unwrap()["aud"] == endpoint {
            (StatusCode::OK, Json(json!({ "access_token": "granted" })))
        } else {
            (StatusCode::UNAUTHORIZED, Json(json!({ "error": "invalid_client" })))
        }
    };
    let router = Router::new()
        .route("/.well-known/oauth-authorization-server", get(Json(metadata)))
        .route("/token", post(token));
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

async fn shop() -> Server {
    Server::builder().bearer("granted").tools(mcp_testkit::shop()).start().await.unwrap()
}

#[tokio::test]
async fn a_refused_sign_in_names_the_setting_that_allows_it() {
    let (issuer, shop, gateway) = tokio::join!(issuer("/other"), shop(), Gateway::start());
    let operator = gateway.operator();
    let mut auth = json!({ "scope": "app", "clientId": "c", "issuer": issuer });
    gateway.connect(json!({ "name": "notes", "url": shop.url(), "auth": auth })).await;
    let alias = json!(format!("{issuer}/other"));
    for (setting, value) in [("metadataIssuer", alias), ("assumePkce", json!(true))] {
        let problem = operator.post(SIGN_IN, json!({})).await.problem(409);
        assert!(problem.contains(&format!("auth.{setting} to {value}")), "{problem}");
        auth[setting] = value;
        operator.patch("connectors/notes", json!({ "auth": auth })).await.ok();
    }
    let begun = operator.post(SIGN_IN, json!({})).await.ok();
    let page = begun["url"].as_str().unwrap().parse().unwrap();
    assert_eq!(parameter(&page, "code_challenge_method"), "S256");

    auth["issuer"].take();
    let problem = operator.patch("connectors/notes", json!({ "auth": auth })).await.problem(400);
    assert!(problem.contains("metadataIssuer needs issuer"), "{problem}");
}

#[tokio::test]
async fn a_refused_assertion_names_the_setting_for_its_audience() {
    let (issuer, shop, gateway) = tokio::join!(issuer(""), shop(), Gateway::start());
    let key = rcgen::KeyPair::generate().unwrap().serialize_pem();
    let mut auth = json!({ "grant": "clientCredentials", "clientId": "c", "privateKey": key, "issuer": issuer });
    let strict = json!({ "name": "strict", "url": shop.url(), "auth": auth });
    gateway.operator().post("connectors", strict).await.ok();
    let error = gateway.operator().built("strict").await["error"].to_string();
    assert!(error.contains("auth.endpointAudience to true"), "{error}");

    auth["endpointAudience"] = true.into();
    let built = gateway.connect(json!({ "name": "told", "url": shop.url(), "auth": auth })).await;
    assert_eq!(built["toolCount"], 5);
}
