//! Issuers that have ways of their own.

use base64::prelude::*;
use mcp_auth::{
    Attempt, Challenge, ClientCredentials, ClientProof, Error, Pending, Scopes, Server, SigningKey,
    Unattended,
};
use serde_json::{Value, json};

use crate::network::{ISSUER_METADATA, Network, RESOURCE_METADATA, REVOKE, TOKEN, asked, server};

async fn begin(network: &std::sync::Arc<Network>, server: &Server) -> Result<Pending, Error> {
    network.client().begin(Attempt::first(server, &Challenge::default())).await
}

#[tokio::test]
async fn google_alone_is_asked_for_offline_access_by_parameter() {
    let network = Network::new();
    assert_eq!(asked(&network.begin().await.unwrap(), "access_type"), None);

    network.serve_issuer("https://accounts.google.com");
    let issuers = json!(["https://accounts.google.com/"]);
    network.change(RESOURCE_METADATA, "authorization_servers", issuers);
    let scopes = Some(Scopes::from_iter(["email offline_access"]));
    let pending = begin(&network, &Server { scopes, ..server() }).await.unwrap();
    let sent = ["access_type", "prompt", "scope"].map(|name| asked(&pending, name).unwrap());
    assert_eq!(sent, ["offline", "consent", "email"]);
}

#[tokio::test]
async fn pkce_is_assumed_only_when_told_and_never_against_the_issuers_word() {
    let (network, mut server) = (Network::new(), server());
    network.change(ISSUER_METADATA, "code_challenge_methods_supported", Value::Null);
    assert!(matches!(begin(&network, &server).await, Err(Error::PkceUnlisted(_))));

    server.exceptions.assume_pkce = true;
    let pending = begin(&network, &server).await.unwrap();
    assert_eq!(asked(&pending, "code_challenge_method").unwrap(), "S256");
    network.finish(&pending, "code=c").await.unwrap();
    assert!(network.forms(TOKEN)[0].contains_key("code_verifier"));

    network.change(ISSUER_METADATA, "code_challenge_methods_supported", json!(["plain"]));
    assert!(matches!(begin(&network, &server).await, Err(Error::PkceUnsupported(_))));
}

#[tokio::test]
async fn metadata_may_name_another_issuer_only_where_both_are_configured() {
    let (network, mut server) = (Network::new(), server());
    network.change(ISSUER_METADATA, "issuer", json!("https://cf.as.test"));
    server.exceptions.metadata_issuer = Some("https://cf.as.test".into());
    assert!(matches!(begin(&network, &server).await, Err(Error::IssuerMismatch { .. })));

    server.issuer = Some("https://as.test".into());
    let pending = begin(&network, &server).await.unwrap();
    network.finish(&pending, "code=c&iss=https://cf.as.test").await.unwrap();

    network.change(ISSUER_METADATA, "issuer", json!("https://other.test"));
    assert!(matches!(begin(&network, &server).await, Err(Error::IssuerMismatch { .. })));
}

#[tokio::test]
async fn an_assertion_can_be_addressed_to_each_endpoint_that_it_is_sent_to() {
    let pem = rcgen::KeyPair::generate().unwrap().serialize_pem();
    let proof = ClientProof::Key(SigningKey::from_pem(&pem, None).unwrap());
    let mut server =
        Server { client: Some(ClientCredentials { id: "app".into(), proof }), ..server() };
    server.exceptions.endpoint_audience = true;
    let (network, by) = (Network::new(), Unattended::SignedAssertion { subject: "robot".into() });
    let client = network.client();
    let grant = client.obtain(Attempt::first(&server, &Challenge::default()), &by).await.unwrap();
    let stored = serde_json::from_value(json!(grant)).unwrap();
    client.revoke(&stored).await.unwrap();
    for (url, field) in
        [(TOKEN, "assertion"), (TOKEN, "client_assertion"), (REVOKE, "client_assertion")]
    {
        let claims = network.forms(url)[0][field].split('.').nth(1).unwrap().to_owned();
        let claims = BASE64_URL_SAFE_NO_PAD.decode(claims).unwrap();
        assert_eq!(serde_json::from_slice::<Value>(&claims).unwrap()["aud"], url);
    }
}

#[tokio::test]
async fn secrets_that_an_issuer_quotes_are_hidden_even_where_the_quote_is_cut_short() {
    let network = Network::new();
    let (access, refresh) = ("access-s3cret", format!("s3cret{}", "r".repeat(400)));
    network.answer(TOKEN, 200, json!({ "access_token": access, "refresh_token": refresh }));
    let client =
        ClientCredentials { id: "app".into(), proof: ClientProof::Secret("s3cret/+".into()) };
    let pending = begin(&network, &Server { client: Some(client), ..server() }).await.unwrap();
    let grant = network.finish(&pending, "code=c").await.unwrap();

    let basic = network.sent_to(TOKEN)[0].headers()["authorization"].clone();
    let quote = format!("{} s3cret%2F%2B {access} {refresh}", basic.to_str().unwrap());
    network.answer(TOKEN, 400, json!({ "error": "invalid_grant", "error_description": quote }));
    let error = network.client().refresh(&grant).await.unwrap_err().to_string();
    assert!(
        error.ends_with("invalid_grant (Basic [hidden] [hidden] [hidden] [hidden])"),
        "{error}"
    );
}
