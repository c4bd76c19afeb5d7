use mcp_auth::{Attempt, Challenge, ClientCredentials, ClientProof, Error, Server};
use serde_json::{Value, json};

use crate::network::{ISSUER_METADATA, Network, REGISTER, RESOURCE_METADATA, asked, server};

#[tokio::test]
async fn the_resource_must_cover_the_server_and_is_sent_as_written() {
    for (resource, covers) in [
        ("https://mcp.test", true),
        ("https://mcp.test/", true),
        ("https://MCP.test:443/mcp/", true),
        ("https://mcp.test/mc", false),
        ("https://mcp.test/mcp/other", false),
        ("http://mcp.test/mcp", false),
        ("https://other.test/mcp", false),
    ] {
        let network = Network::new();
        network.change(RESOURCE_METADATA, "resource", json!(resource));
        match network.begin().await {
            Ok(pending) if covers => assert_eq!(asked(&pending, "resource").unwrap(), resource),
            Err(Error::ResourceMismatch { .. }) if !covers => {}
            other => panic!("{resource}: {other:?}"),
        }
    }
}

#[tokio::test]
async fn a_configured_resource_wins() {
    let network = Network::new();
    network.change(RESOURCE_METADATA, "resource", json!("api://shop"));
    let server = Server { resource: Some("api://shop".into()), ..server() };
    let pending = network.client().begin(Attempt::first(&server, &Challenge::default())).await;
    assert_eq!(asked(&pending.unwrap(), "resource").unwrap(), "api://shop");
}

#[tokio::test]
async fn unsafe_metadata_is_refused_before_anything_is_registered() {
    for (key, value, message) in [
        ("issuer", json!("https://other.test"), "not from https://other.test"),
        ("authorization_endpoint", json!("javascript:alert(1)"), "is not an https URL"),
        ("token_endpoint", json!("http://as.test/token"), "is not an https URL"),
        ("token_endpoint", Value::Null, "missing field `token_endpoint`"),
        ("code_challenge_methods_supported", json!(["plain"]), "PKCE"),
        ("code_challenge_methods_supported", Value::Null, "PKCE"),
        ("registration_endpoint", Value::Null, "register a client with https://as.test"),
    ] {
        let network = Network::new();
        network.change(ISSUER_METADATA, key, value);
        let error = network.begin().await.unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
        assert!(network.sent_to(REGISTER).is_empty());
    }
}

#[tokio::test]
async fn an_outage_is_not_taken_for_a_server_without_metadata() {
    for (status, message) in [(503, "HTTP 503"), (429, "HTTP 429"), (0, "connection refused")] {
        let network = Network::new();
        network.answer(RESOURCE_METADATA, status, Value::Null);
        let error = network.begin().await.unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
        assert!(network.sent_to("https://mcp.test/register").is_empty());
    }
}

#[tokio::test]
async fn a_wrong_challenge_a_home_page_and_a_final_slash_are_got_past() {
    let network = Network::new();
    network.answer("https://inner.test/metadata", 0, Value::Null);
    network.change(RESOURCE_METADATA, "authorization_servers", json!(["https://as.test/"]));
    let metadata = network.body(ISSUER_METADATA);
    network.answer("https://as.test/.well-known/openid-configuration", 200, metadata);
    network.answer(ISSUER_METADATA, 200, json!("<html>"));
    let challenge = Challenge::parse(r#"Bearer resource_metadata="https://inner.test/metadata""#);
    let pending = network.client().begin(Attempt::first(&server(), &challenge)).await.unwrap();
    assert_eq!(pending.registration().issuer(), "https://as.test");
}

#[tokio::test]
async fn only_metadata_follows_redirects_and_only_within_its_origin() {
    for (target, followed) in [("https://as.test/moved", true), ("https://other.test/m", false)] {
        let network = Network::new();
        network.answer(target, 200, network.body(ISSUER_METADATA));
        network.answer(ISSUER_METADATA, 302, json!(target));
        assert_eq!(network.begin().await.is_ok(), followed);
        assert_eq!(network.sent_to(target).len(), usize::from(followed));
    }
    let network = Network::new();
    network.answer(REGISTER, 307, json!("https://as.test/elsewhere"));
    assert!(matches!(network.begin().await, Err(Error::Status { .. })));
}

#[tokio::test]
async fn a_client_is_never_shown_to_another_issuer() {
    let network = Network::new();
    let client = ClientCredentials { id: "mine".into(), proof: ClientProof::Secret("s".into()) };
    let (dynamic, configured) = (server(), Server { client: Some(client), ..server() });
    let (oauth, challenge) = (network.client(), Challenge::default());
    let mut before = Vec::new();
    for server in [&dynamic, &configured] {
        before.push(oauth.begin(Attempt::first(server, &challenge)).await.unwrap());
    }
    network.serve_issuer("https://new.test");
    network.change(RESOURCE_METADATA, "authorization_servers", json!(["https://new.test"]));
    let again = |server, index: usize| Attempt {
        registration: Some(before[index].registration()),
        ..Attempt::first(server, &challenge)
    };

    let moved = oauth.begin(again(&dynamic, 0)).await.unwrap();
    assert_eq!(asked(&moved, "client_id").unwrap(), "https://new.test");
    assert!(matches!(oauth.begin(again(&configured, 1)).await, Err(Error::IssuerChanged { .. })));
    let pinned = Server { issuer: Some("https://as.test".into()), ..configured.clone() };
    let refused = oauth.begin(Attempt::first(&pinned, &challenge)).await;
    assert!(matches!(refused, Err(Error::IssuerChanged { .. })));
}
