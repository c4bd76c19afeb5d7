use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use mcp_proto::{Forwarded, ForwardedError, MAX_FORWARDED_BYTES};
use serde_json::{Value, json};

fn principal(id: &str) -> Value {
    let attributes = json!({ "team": "a", "roles": ["x", "y"] });
    json!({ "principalId": id, "principalType": "user", "authenticator": "oidc", "attributes": attributes })
}

fn decode(json: &Value) -> Result<Forwarded, ForwardedError> {
    Forwarded::decode(URL_SAFE_NO_PAD.encode(json.to_string()).as_bytes())
}

fn on_the_wire(forwarded: &Forwarded) -> Value {
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(forwarded.encode().unwrap()).unwrap()).unwrap()
}

#[test]
fn an_initiator_is_sent_only_if_it_differs() {
    let both = json!({ "current": principal("a"), "initiator": principal("b") });
    assert_eq!(on_the_wire(&decode(&both).unwrap()), both);
    let same = decode(&json!({ "current": principal("a"), "initiator": principal("a") })).unwrap();
    assert_eq!(on_the_wire(&same), json!({ "current": principal("a") }));
}

#[test]
fn nulls_unknown_keys_and_other_attributes_are_refused() {
    for (key, value) in
        [("issuer", json!(null)), ("admin", json!(true)), ("attributes", json!({ "n": 1 }))]
    {
        let mut current = principal("a");
        current[key] = value;
        assert!(
            matches!(decode(&json!({ "current": current })), Err(ForwardedError::Shape(_))),
            "{key}"
        );
    }
    assert!(decode(&json!({ "current": principal("a"), "initiator": null })).is_err());
    assert!(matches!(decode(&json!({ "current": principal("") })), Err(ForwardedError::Nameless)));
    assert!(matches!(Forwarded::decode(b"e30="), Err(ForwardedError::Encoding(_))));
}

#[test]
fn the_size_limit_holds_both_ways() {
    let large = json!({ "current": principal(&"a".repeat(MAX_FORWARDED_BYTES)) });
    assert!(matches!(decode(&large), Err(ForwardedError::TooLarge(_))));
    let forwarded: Forwarded = serde_json::from_value(large).unwrap();
    assert!(matches!(forwarded.encode(), Err(ForwardedError::TooLarge(_))));
}

#[test]
fn what_another_reader_would_take_differently_is_refused() {
    let twice = json!({ "current": principal("a") }).to_string().replace("roles", "team");
    let twice = Forwarded::decode(URL_SAFE_NO_PAD.encode(twice).as_bytes());
    assert!(twice.unwrap_err().to_string().contains("appears twice"));
    assert!(decode(&json!([principal("a")])).is_err());
    assert!(decode(&json!({ "current": ["a", "user", "oidc", {}] })).is_err());
    assert!(decode(&json!({ "current": principal("a"), "initiator": principal("") })).is_err());
}
