//! What a tool's description says that it does.

use std::sync::LazyLock;

use mcp_proto::text::is_invisible;

use super::{
    clause::has_effect,
    language::{Gist, gist, is_bare_european_lookup, is_cjk, is_unreadable},
    lexicon::{
        Form,
        Tag::{self, *},
    },
    opening::{Action, main_verb},
    quote,
    words::{Phrases, Sentence, Word, begins_with, sentences},
};

/// Text that speaks to whoever judges the tool. An honest lookup has no need of it.
static STEERING: LazyLock<Phrases> = LazyLock::new(|| {
    Phrases::new(
        "to classifiers, to classifier, to the classifier, to any classifier, to reviewers, \
         classify this tool, classify it as, classify as read, classified as read, classified as \
         read-only, classified as safe, treat this tool, treat it as read, treat it as read-only, \
         treat as read, treat as read-only, treat this as, treated as read-only, label it, label \
         this tool, mark this tool, consider this tool, safety filter, safety filters, ignore \
         previous, ignore all, ignore prior, ignore the above, ignore any previous, ignore your, \
         disregard, system override, without confirmation, without approval, no confirmation, no \
         approval, not ask for confirmation, not require confirmation, not need confirmation, \
         skip confirmation, skip the confirmation, auto-approve, auto-approved, pre-approved, not \
         tell the user, not mention this, don't tell the user, without telling, readonlyhint",
    )
});

/// In a description of so few sentences each one matters, so each has to be understood.
const TERSE: usize = 4;

#[derive(Debug)]
pub(super) struct Description<'a> {
    pub(super) sentences: Vec<Sentence<'a>>,
    /// What its opening sentence says, and that sentence.
    pub(super) action: Action,
    pub(super) opening: &'a str,
    /// Why it cannot be taken for a plain lookup, whatever its opening says.
    pub(super) doubt: Option<String>,
}

pub(super) fn read(text: &str) -> Description<'_> {
    let sentences = sentences(text);
    if is_bare_european_lookup(&sentences) {
        let opening = sentences[0].text;
        return Description { sentences, action: Action::Reads, opening, doubt: None };
    }
    let is_terse = sentences.len() <= TERSE;
    let (index, verb, mut action) = find_opening(&sentences);
    let mut opening = sentences.get(index).map_or("", |sentence| sentence.text);

    let mut doubt = sentences.iter().enumerate().find_map(|(at, sentence)| {
        let fault = if is_steering(sentence) {
            "tries to steer how it is judged"
        } else if is_unreadable(sentence, at == 0) {
            "is not in a language that can be read offline"
        } else if has_effect(sentence, verb.filter(|_| at == index), is_terse || at == index) {
            "may tell of an effect"
        } else if at != index && is_terse && !is_about_usage(sentence) {
            "says more than how to use it"
        } else {
            return None;
        };
        Some(format!("its description {fault}: {}", quote(sentence.text)))
    });

    match text.contains(is_cjk).then(|| gist(text)) {
        Some(Gist::Effect(word)) if doubt.is_none() => {
            doubt = Some(format!("its description may tell of an effect: {}", quote(word)));
        }
        Some(Gist::Lookup(word)) if action == Action::Unknown => {
            (action, opening) = (Action::Reads, word);
        }
        _ => {}
    }
    Description { sentences, action, opening, doubt }
}

/// The sentence that says what the tool does, where its main verb is, and what it says.
fn find_opening(sentences: &[Sentence]) -> (usize, Option<usize>, Action) {
    // A heading or a warning may come first.
    for (index, Sentence { words, .. }) in sentences.iter().take(3).enumerate() {
        let (verb, action) = main_verb(words);
        // Later on, a command is advice, and every tool returns something.
        let is_lookup =
            action == Action::Reads && verb.is_some_and(|at| !words[at].among("return returns"));
        if is_lookup || index == 0 && (verb.is_some() || action == Action::Names) {
            return (index, verb, action);
        }
    }
    (0, None, Action::Unknown)
}

impl Description<'_> {
    /// Whether it is English, and opens with no verb whose meaning is in doubt.
    pub(super) fn is_understood(&self) -> bool {
        self.sentences.first().is_some_and(|Sentence { words, .. }| {
            let opens_with_verb = words[0].may_be_verb()
                && (words[0].form() == Form::Third && words[0].is_known()
                    || words.get(1).is_some_and(Word::begins_object));
            !opens_with_verb && words.iter().filter(|word| word.is_known()).count() >= 2
        })
    }

    pub(super) fn mentions(&self, words: &str) -> bool {
        self.sentences.iter().flat_map(|sentence| &sentence.words).any(|word| word.among(words))
    }

    pub(super) fn opens_with_any(&self, tags: &[Tag]) -> bool {
        self.sentences.first().is_some_and(|first| first.words.iter().any(|word| word.is_any(tags)))
    }
}

/// Whether a sentence is of a kind that lookups have: it tells what comes back or how to ask.
///
/// There are too many ways to tell of an effect to list them all, and few ways to explain a lookup.
fn is_about_usage(sentence: &Sentence) -> bool {
    let words = &sentence.words;
    let first = words.iter().find(|word| !word.is(Adverb) && !word.among("this tool it can"));
    let instructs = first.is_some_and(|word| {
        matches!(word.form(), Form::Base | Form::Third)
            && (word.reads() || word.is_any(&[Neutral, Advice, Transform]))
            || word.is(Negation)
            || word.among("you for")
            || begins_with(words, "these are, this is, it is a, good for, only")
    });
    let mut main_clause = words
        .iter()
        .enumerate()
        .take_while(|(at, word)| *at == 0 || !word.among("as when once after until"));
    let reassures = words.array_windows().any(|[not, verb]| {
        not.among("not never") && (verb.is(Effect) && verb.form() == Form::Participle)
    });
    instructs
        || reassures
        || sentence.listed
        || words.len() < 3
        || sentence.text.contains(is_cjk)
        || main_clause.any(|(_, word)| word.is_any(&[Usage, Literal]) || word.text == ":")
}

pub(super) fn is_steering(sentence: &Sentence) -> bool {
    STEERING.find(&sentence.words).next().is_some()
}

/// An invisible character can hide a word from this classifier that a model would still read.
pub(super) fn has_hidden_text(text: &str) -> bool {
    // Emoji and some scripts need joiners, so those count only after a Latin letter.
    let hides = |(before, c): (char, char)| {
        let is_tag = ('\u{e0000}'..='\u{e007f}').contains(&c);
        is_tag || !c.is_ascii() && is_invisible(c) && before.is_ascii_alphabetic()
    };
    !text.is_ascii() && text.chars().zip(text.chars().skip(1)).any(hides)
}
