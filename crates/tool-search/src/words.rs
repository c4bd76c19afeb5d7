//! Cuts text and identifiers into words, the same way for tools and for queries.

use std::{collections::HashSet, sync::LazyLock};

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// Longer runs of letters are tokens or encoded data, which nobody searches for.
const MAX_WORD_BYTES: usize = 64;

/// The first `limit` words of `text`, in lower case and without accents.
///
/// Identifiers are cut at separators and changes of case. Scripts that are written without spaces
/// give one word for each character; the pairs that the index adds stand in for their words.
pub(crate) fn words(text: &str, limit: usize) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = String::new();
    let mut chars = text.nfkd().filter(|&c| !is_accent(c)).nfc().peekable();
    let mut previous = ' ';
    while let Some(c) = chars.next().filter(|_| words.len() < limit) {
        let is_letter = c.is_alphanumeric() || is_combining_mark(c);
        // The `s` of `listIDs` is a plural and starts no word.
        let ends_acronym = previous.is_uppercase()
            && chars.peek().is_some_and(|&next| next.is_lowercase() && next != 's');
        let hump = c.is_uppercase() && (previous.is_lowercase() || ends_acronym);
        if !is_letter || hump || is_unspaced(c) || is_unspaced(previous) {
            finish(&mut word, &mut words);
        }
        if is_letter {
            word.extend(c.to_lowercase());
        }
        previous = c;
    }
    finish(&mut word, &mut words);
    words.truncate(limit);
    words
}

fn finish(word: &mut String, words: &mut Vec<String>) {
    if (1..=MAX_WORD_BYTES).contains(&word.len()) {
        words.push(word.clone());
    }
    word.clear();
}

fn is_accent(c: char) -> bool {
    matches!(c, '\u{300}'..='\u{36f}')
}

/// Thai, Lao, Burmese, Khmer, kana, Han, and Hangul, whose particles join their words.
pub(crate) fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}'
        | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}'
        | '\u{20000}'..='\u{2ffff}')
}

/// Whether `word` is a verb that asks for a change, as a command would spell it.
pub(crate) fn asks_for_change(word: &str) -> bool {
    const VERBS: &str = "add append apply approve archive assign attach buy cancel change clear \
        clone close copy create delete deploy destroy disable drop duplicate edit enable erase \
        fill flush import ingest insert install invite kill launch make mark merge modify move \
        new patch pause publish purge push put register remove rename reopen reorder replace \
        reply reset restart restore revoke save schedule sell send set share start stop submit \
        switch toggle trash uninstall unlink unregister unsubscribe update upload upsert wipe \
        write";
    VERBS.split(' ').any(|verb| verb == word)
}

/// Whether `word` is grammar, and says nothing about what a tool does.
pub(crate) fn is_filler(word: &str) -> bool {
    static FILLER: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        "a about an and any are as at be been by can could did do does for from had has have her \
         his how i if in into is it its just let me my need of on onto or our please s should so \
         some something that the their them there these they this those to us via want was we were \
         what when where which who why will with would you your"
            .split(' ')
            .collect()
    });
    FILLER.contains(word)
}
