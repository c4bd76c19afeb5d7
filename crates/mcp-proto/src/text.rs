//! Handling of text that someone else wrote.

use std::{borrow::Cow, fmt::Write};

/// Whether `c` shows as nothing, or steers a terminal or the direction of text.
///
/// These are Unicode's control, default-ignorable and line-separator characters, less the line
/// feed and the tab.
pub fn is_invisible(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t')
        || matches!(
            u32::from(c),
            0xAD | 0x34F
                | 0x61C
                | 0x115F..=0x1160
                | 0x17B4..=0x17B5
                | 0x180B..=0x180F
                | 0x200B..=0x200F
                | 0x2028..=0x202E
                | 0x2060..=0x206F
                | 0x3164
                | 0xFE00..=0xFE0F
                | 0xFEFF
                | 0xFFA0
                | 0xFFF0..=0xFFFB
                | 0x1BCA0..=0x1BCA3
                | 0x1D173..=0x1D17A
                | 0xE0000..=0xE0FFF
        )
}

/// `text` without its invisible characters, cut to `max_chars` with an ellipsis. For a model.
pub fn clean(text: &str, max_chars: usize) -> String {
    let mut visible = text.chars().filter(|c| !is_invisible(*c));
    let mut cleaned: String = visible.by_ref().take(max_chars).collect();
    if visible.next().is_some() {
        cleaned.pop();
        cleaned.push('…');
    }
    cleaned
}

/// `text` with each invisible character spelled out as JSON would escape it. For a person.
///
/// Compact JSON stays valid and keeps its meaning.
pub fn reveal(text: &str) -> Cow<'_, str> {
    if !text.contains(is_invisible) {
        return Cow::Borrowed(text);
    }
    let mut revealed = String::with_capacity(text.len() + 16);
    for c in text.chars() {
        if is_invisible(c) {
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _ = write!(revealed, "\\u{unit:04x}");
            }
        } else {
            revealed.push(c);
        }
    }
    Cow::Owned(revealed)
}
