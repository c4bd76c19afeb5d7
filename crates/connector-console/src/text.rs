//! Showing what someone else wrote: as text, whole, and with nothing hidden.

use maud::{Markup, Render, html};
use mcp_proto::{Json, text::is_invisible};

/// Deeper values are shown as JSON text, since indenting them would leave no room.
const MAX_INDENTS: usize = 4;

/// Escaped text, with each character that cannot be seen shown as a marked code point.
pub(crate) struct Text<'a>(pub(crate) &'a str);

/// An unusual space looks like an ordinary one, and is not.
pub(crate) fn is_hidden(c: char) -> bool {
    is_invisible(c) || (c.is_whitespace() && !c.is_ascii()) || c == '\u{2800}'
}

impl Render for Text<'_> {
    fn render_to(&self, out: &mut String) {
        for piece in self.0.split_inclusive(is_hidden) {
            let hidden = piece.chars().next_back().filter(|last| is_hidden(*last));
            piece[..piece.len() - hidden.map_or(0, char::len_utf8)].render_to(out);
            if let Some(hidden) = hidden {
                html! { mark { (format_args!("U+{:04X}", u32::from(hidden))) } }.render_to(out);
            }
        }
    }
}

/// A JSON value laid out for reading. Strings keep their quotes, and numbers their digits.
pub(crate) fn value(json: &Json) -> Markup {
    nested(json, 0)
}

fn nested(json: &Json, depth: usize) -> Markup {
    html! {
        @match json {
            Json::String(string) => span.string { (Text(string)) },
            Json::Object(members) if !members.is_empty() && depth < MAX_INDENTS => dl.object {
                @for (name, member) in members {
                    div { dt { (Text(name)) } dd { (nested(member, depth + 1)) } }
                }
            },
            Json::Array(items) if !items.is_empty() && depth < MAX_INDENTS => ol.array {
                @for item in items { li { (nested(item, depth + 1)) } }
            },
            other => span.literal { (Text(&other.to_string())) },
        }
    }
}

/// One of the service's messages, which are clauses, as a sentence.
pub(crate) fn sentence(clause: &str) -> Markup {
    let mut chars = clause.chars();
    let first = chars.next().map(|first| first.to_ascii_uppercase());
    let stop = if clause.ends_with(['.', '?', '!']) { "" } else { "." };
    html! { (Text(&String::from_iter(first))) (Text(chars.as_str())) (stop) }
}

/// Such as "1 tool" or "1,204 tools".
pub(crate) fn count(number: impl ToString, noun: &str) -> String {
    let number = grouped(number);
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// A whole number with its thousands set apart.
pub(crate) fn grouped(number: impl ToString) -> String {
    let digits = number.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}
