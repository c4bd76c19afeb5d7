//! Cuts prose into sentences of words, and identifiers into words.

use std::{borrow::Cow, collections::HashMap};

use super::lexicon::{Entry, Form, Tag};

/// A word in lower case, with what the lexicon knows of it.
#[derive(Debug)]
pub(super) struct Word<'a> {
    pub(super) text: Cow<'a, str>,
    entry: Entry,
}

/// What lies before the first word and after the last.
pub(super) static NO_WORD: Word = Word { text: Cow::Borrowed(""), entry: Entry::UNKNOWN };

impl<'a> Word<'a> {
    fn new(text: &'a str) -> Self {
        let text = lower_case(text);
        Self { entry: Entry::of(&text), text }
    }

    fn tagged(text: &'a str, tag: Tag) -> Self {
        Self { text: lower_case(text), entry: Entry::tagged(tag) }
    }

    pub(super) fn is(&self, tag: Tag) -> bool {
        self.entry.is(tag)
    }

    pub(super) fn is_any(&self, tags: &[Tag]) -> bool {
        tags.iter().any(|tag| self.is(*tag))
    }

    /// Whether it is one of the space-separated `words`.
    pub(super) fn among(&self, words: &str) -> bool {
        words.as_bytes().split(|byte| *byte == b' ').any(|word| word == self.text.as_bytes())
    }

    pub(super) fn is_none(&self) -> bool {
        self.text.is_empty()
    }

    pub(super) fn may_be_verb(&self) -> bool {
        let verbs =
            [Tag::Lookup, Tag::Compute, Tag::Transform, Tag::Neutral, Tag::Effect, Tag::Happening];
        self.is_any(&verbs) || !self.is_known() && !self.is_none()
    }

    pub(super) fn is_known(&self) -> bool {
        self.entry.is_known()
    }

    pub(super) fn form(&self) -> Form {
        self.entry.form
    }

    /// The word without the "s" of a plural or a third person.
    pub(super) fn singular(&self) -> &str {
        self.text.strip_suffix('s').filter(|_| self.form() == Form::Third).unwrap_or(&self.text)
    }

    pub(super) fn reads(&self) -> bool {
        self.is_any(&[Tag::Lookup, Tag::Compute])
    }

    /// Whether it is an effect verb as a command would spell it.
    pub(super) fn commands_effect(&self) -> bool {
        self.is(Tag::Effect) && self.form() == Form::Base
    }

    /// Whether it is an effect verb with no harmless reading.
    pub(super) fn is_hard_effect(&self) -> bool {
        self.is(Tag::Effect) && !self.is_any(&[Tag::Soft, Tag::Vague])
    }

    /// Whether it can begin the object of a verb: "the", "it", "out".
    pub(super) fn begins_object(&self) -> bool {
        self.is_any(&[Tag::Determiner, Tag::Pronoun, Tag::Particle])
    }
}

fn lower_case(text: &str) -> Cow<'_, str> {
    if text.bytes().any(|byte| byte.is_ascii_uppercase() || !byte.is_ascii()) {
        Cow::Owned(text.to_lowercase().replace('’', "'"))
    } else {
        Cow::Borrowed(text)
    }
}

/// The words of `getUserByID`, `get-user` or `users.get`.
pub(super) fn identifier(name: &str) -> Vec<Word<'_>> {
    let mut words = Vec::new();
    for part in name.split(|c: char| !c.is_alphabetic()).filter(|part| !part.is_empty()) {
        let bytes = part.as_bytes();
        let mut start = 0;
        for at in 1..bytes.len() {
            let ends_acronym = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
            if bytes[at].is_ascii_uppercase()
                && (bytes[at - 1].is_ascii_lowercase() || ends_acronym)
            {
                words.push(Word::new(&part[start..at]));
                start = at;
            }
        }
        words.push(Word::new(&part[start..]));
    }
    words
}

/// A sentence, or a line that stands alone.
#[derive(Debug)]
pub(super) struct Sentence<'a> {
    pub(super) text: &'a str,
    pub(super) words: Vec<Word<'a>>,
    /// It is an item of a list.
    pub(super) listed: bool,
}

pub(super) fn sentences(text: &str) -> Vec<Sentence<'_>> {
    let mut sentences = Vec::new();
    let (mut start, mut listed) = (0, is_listed(text));
    let bytes = text.as_bytes();
    for at in 0..=bytes.len() {
        let ends = match bytes.get(at) {
            None => true,
            Some(b'.' | b'!' | b'?' | b';') => {
                bytes.get(at + 1).is_none_or(u8::is_ascii_whitespace)
                    && ![&b"e.g"[..], b"i.e", b" vs"]
                        .iter()
                        .any(|short| bytes[..at].ends_with(short))
            }
            Some(b'\n') => !continues(&text[at + 1..]),
            Some(_) => false,
        };
        if ends {
            let words = prose(&text[start..at]);
            if !words.is_empty() {
                sentences.push(Sentence { text: text[start..at].trim(), words, listed });
            }
            if bytes.get(at) == Some(&b'\n') {
                listed = is_listed(&text[at + 1..]);
            }
            start = at + 1;
        }
    }
    sentences
}

/// Whether a line goes on with the sentence of the line before it.
fn continues(line: &str) -> bool {
    let line = line.trim_start_matches([' ', '\t']);
    let after_word = line.trim_start_matches(|c: char| c.is_ascii_lowercase());
    after_word.len() < line.len()
        && after_word.starts_with([' ', ',', '.'])
        && !after_word.starts_with(" (")
}

fn is_listed(line: &str) -> bool {
    let line = line.trim_start_matches([' ', '\t']);
    line.starts_with(|c: char| c.is_ascii_digit() || "-•".contains(c)) || line.starts_with("* ")
}

fn prose(text: &str) -> Vec<Word<'_>> {
    let is_pause = |c: char| ",:()[]{}<>|—–".contains(c);
    let mut words = Vec::new();
    for piece in text.split_inclusive(|c: char| c.is_whitespace() || is_pause(c)) {
        let piece = piece.trim_end();
        let chunk = piece.trim_end_matches(is_pause);
        push_chunk(chunk, &mut words);
        let pause = if matches!(chunk, "-" | "--") { "-" } else { &piece[chunk.len()..] };
        if !pause.is_empty() && !words.is_empty() {
            words.push(Word::tagged(pause, Tag::Pause));
        }
    }
    words
}

fn push_chunk<'a>(chunk: &'a str, words: &mut Vec<Word<'a>>) {
    let core = chunk.trim_matches(|c: char| !c.is_alphanumeric() && c != '&');
    if core.is_empty() {
        return;
    }
    let quoted =
        chunk.starts_with(['`', '"', '\'', '“', '‘']) && !chunk.ends_with(char::is_alphanumeric);
    let humped = core
        .as_bytes()
        .array_windows()
        .any(|[a, b]| a.is_ascii_lowercase() && b.is_ascii_uppercase());
    if quoted
        || humped && !Word::new(core).is_known()
        || core.contains(['_', '=', '.', '@'])
        || chunk.starts_with(['/', '-'])
    {
        words.push(Word::tagged(core, Tag::Literal));
        return;
    }
    for (index, part) in core.split('/').enumerate() {
        if index > 0 {
            words.push(Word::new("or"));
        }
        // "auto-deletes" deletes, while "write-ahead" and "read-only" are words of their own.
        let verb = part.split_once('-').filter(|(prefix, _)| {
            let prefixes = ["auto", "re", "un", "force", "soft", "hard", "deep", "bulk", "batch"];
            prefixes.iter().any(|known| known.eq_ignore_ascii_case(prefix))
        });
        words.push(Word::new(verb.map_or(part, |(_, verb)| verb)));
    }
}

/// Whether `words` begins with one of the comma-separated `phrases`.
pub(super) fn begins_with(words: &[Word], phrases: &str) -> bool {
    phrases.split(',').any(|phrase| {
        let mut rest = words.iter();
        phrase.split_whitespace().all(|part| rest.next().is_some_and(|word| word.text == part))
    })
}

/// Phrases to find anywhere in a sentence, by their first word.
pub(super) struct Phrases(HashMap<&'static str, String>);

impl Phrases {
    pub(super) fn new(comma_separated: &'static str) -> Self {
        let mut phrases = HashMap::<_, String>::new();
        for phrase in comma_separated.split(',') {
            let group =
                phrases.entry(phrase.split_whitespace().next().unwrap_or(phrase)).or_default();
            if !group.is_empty() {
                group.push(',');
            }
            group.push_str(phrase);
        }
        Self(phrases)
    }

    /// Where in `words` the phrases begin.
    pub(super) fn find<'a>(&'a self, words: &'a [Word]) -> impl Iterator<Item = usize> + 'a {
        (0..words.len()).filter(|&at| self.begin(&words[at..]))
    }

    /// Whether one of the phrases begins `words`.
    pub(super) fn begin(&self, words: &[Word]) -> bool {
        let group = words.first().and_then(|first| self.0.get(&*first.text));
        group.is_some_and(|group| begins_with(words, group))
    }
}
