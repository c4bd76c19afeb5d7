use mcp_proto::text::{clean, is_invisible, reveal};
use serde_json::{Value, json};

const HIDDEN: &str = "a\u{1b}[2J\u{202e}b\u{200b}\u{e0041}\u{85}\tc\n世";

#[test]
fn clean_strips_and_then_cuts() {
    assert_eq!(clean(HIDDEN, 100), "a[2Jb\tc\n世");
    assert_eq!(clean("世界\u{200b}\u{200b}", 2), "世界");
    assert_eq!(clean("世界世", 2), "世…");
}

#[test]
fn reveal_keeps_the_meaning_of_json() {
    let json = json!({ HIDDEN: HIDDEN });
    let revealed = reveal(&json.to_string()).into_owned();
    assert!(!revealed.contains(is_invisible) && revealed.contains(r"\udb40\udc41"));
    assert_eq!(serde_json::from_str::<Value>(&revealed).unwrap(), json);
}
