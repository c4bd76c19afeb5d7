//! Making JSON of what servers send in its place.

use std::{borrow::Cow, fmt::Write};

use crate::scan::{rewrite, without_half_pairs};

/// `bytes` without the faults that real servers put into JSON. Others are left as they are.
///
/// - A byte that is not UTF-8, and half of a surrogate pair, becomes U+FFFD.
/// - `NaN` and `Infinity`, which Python writes by default, become `null`, as in JavaScript.
/// - A control character in a string is escaped.
pub fn repair(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    let repaired = rewrite(&text, |token| match token {
        "NaN" | "Infinity" | "-Infinity" => Some("null".into()),
        _ if token.starts_with('"') && token.contains(is_control) => Some(escape_controls(token)),
        _ => None,
    });
    without_half_pairs(&repaired)
}

/// Valid JSON that `serde_json` can hold as well: it refuses half of a surrogate pair.
pub(crate) fn decodable(json: &str) -> Cow<'_, str> {
    if json.contains(r"\u") { without_half_pairs(json).into() } else { json.into() }
}

fn is_control(c: char) -> bool {
    c < ' '
}

fn escape_controls(string: &str) -> String {
    string.chars().fold(String::new(), |mut escaped, c| {
        if is_control(c) {
            let _ = write!(escaped, "\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
        escaped
    })
}
