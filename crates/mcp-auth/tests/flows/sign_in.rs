use mcp_auth::{Attempt, Callback, Challenge, Error, Pending, Scopes, Server};
use serde_json::json;

use crate::network::{ISSUER_METADATA, Network, REGISTER, TOKEN, asked, server};

#[tokio::test]
async fn another_process_can_finish_a_sign_in() {
    let stored = serde_json::to_string(&Network::new().begin().await.unwrap()).unwrap();
    let pending: Pending = serde_json::from_str(&stored).unwrap();
    let network = Network::new();
    let grant = network.finish(&pending, "code=c").await.unwrap();
    assert_eq!(grant.authorizer().unwrap().authorization(), "Bearer a1");
    let form = &network.forms(TOKEN)[0];
    assert_eq!((&*form["code"], &*form["resource"]), ("c", "https://mcp.test/mcp"));
    let shown = format!("{grant:?} {pending:?} {:?}", grant.authorizer());
    for secret in ["\"a1\"", "Bearer a1", "\"r1\"", &form["code_verifier"]] {
        assert!(!shown.contains(secret), "{shown}");
    }
}

#[tokio::test]
async fn a_doubtful_answer_never_reaches_the_token_endpoint() {
    let network = Network::new();
    network.change(ISSUER_METADATA, "authorization_response_iss_parameter_supported", json!(true));
    let pending = network.begin().await.unwrap();
    for (rest, message) in [
        ("code=c", "lacks the `iss`"),
        ("code=c&iss=https://as.test/", "not from https://as.test/"),
        ("error=x&error_description=visit+evil&iss=https://b.test", "not from https://b.test"),
        ("iss=https://as.test", "incomplete"),
        ("code=c&code=d&iss=https://as.test", "repeats"),
        (
            "error=access_denied&error_description=No%1B%0Athanks&iss=https://as.test",
            "access was not granted: access_denied (No thanks)",
        ),
    ] {
        let error = network.finish(&pending, rest).await.unwrap_err().to_string();
        assert!(error.contains(message) && !error.contains("evil"), "{error}");
    }
    let other = Callback::parse("state=other&code=c&iss=https://as.test").unwrap();
    assert!(matches!(network.client().finish(&pending, &other).await, Err(Error::Stale)));
    let mut old = serde_json::to_value(&pending).unwrap();
    old["expiresAt"] = json!("2020-01-01T00:00:00Z");
    let old = serde_json::from_value(old).unwrap();
    assert!(matches!(network.finish(&old, "code=c&iss=https://as.test").await, Err(Error::Stale)));
    assert!(network.sent_to(TOKEN).is_empty());
}

#[tokio::test]
async fn scopes_come_from_the_configuration_the_challenge_or_the_metadata() {
    const STEP_UP: &str = r#"Bearer error="insufficient_scope", scope="write""#;
    for (configured, header, held, expected) in [
        (None, "Bearer", "", "read"),
        (None, r#"Bearer scope="list""#, "", "list"),
        (None, STEP_UP, "list", "list write"),
        (Some("mine"), r#"Bearer scope="everything""#, "", "mine"),
        (Some("mine"), STEP_UP, "mine", "mine write"),
    ] {
        let server = Server { scopes: configured.map(|s| Scopes::from_iter([s])), ..server() };
        let (challenge, held) = (Challenge::parse(header), Scopes::from_iter([held]));
        let attempt = Attempt { held: Some(&held), ..Attempt::first(&server, &challenge) };
        let pending = Network::new().client().begin(attempt).await.unwrap();
        assert_eq!(asked(&pending, "scope").unwrap(), expected);
    }
}

#[tokio::test]
async fn a_registration_is_reused_while_it_fits() {
    let network = Network::new();
    let (oauth, server) = (network.client(), server());
    let mut known = network.begin().await.unwrap().registration().clone();
    for (scope, registrations) in [("read", 1), ("write", 2), ("read", 2), ("read write", 2)] {
        let challenge = Challenge::parse(&format!(r#"Bearer scope="{scope}""#));
        let attempt = Attempt { registration: Some(&known), ..Attempt::first(&server, &challenge) };
        known = oauth.begin(attempt).await.unwrap().registration().clone();
        assert_eq!(network.sent_to(REGISTER).len(), registrations, "{scope}");
    }

    network.change(REGISTER, "client_secret_expires_at", json!(1));
    let expired = network.begin().await.unwrap();
    let challenge = Challenge::default();
    let registration = Some(expired.registration());
    oauth.begin(Attempt { registration, ..Attempt::first(&server, &challenge) }).await.unwrap();
    assert_eq!(network.sent_to(REGISTER).len(), 4);
}
