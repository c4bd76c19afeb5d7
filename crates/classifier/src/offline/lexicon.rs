//! The English words that the classifier knows, and their forms.

use std::{collections::HashMap, sync::LazyLock};

use serde::{Deserialize, de::IntoDeserializer};

/// A part that a word can play.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Tag {
    /// A verb that looks something up.
    Lookup,
    /// A verb that works something out.
    Compute,
    /// A verb that is harmless on a value, and may not be on a file or a record.
    Transform,
    /// A verb that says how a tool works, and not what it does.
    Neutral,
    /// A verb that changes something.
    Effect,
    /// An effect that may be on a mere value or on the answer: "remove duplicates".
    Soft,
    /// An effect that is never plain: "open", "manage".
    Vague,
    /// A verb that is often a noun: "order", "run".
    Nouny,
    /// A verb that is more often a noun, so that it takes an object to show that it is one.
    Thing,
    /// A verb whose object says what is done: "perform a search".
    Light,
    /// A neutral verb that, with the right object, is an effect: "keeps", "exposes".
    Loaded,
    /// A verb for a change that befalls its subject: "lapses", "goes".
    Happening,
    Advice,
    Stative,
    Determiner,
    Pronoun,
    Particle,
    Preposition,
    Conjunction,
    Adverb,
    Subject,
    Modal,
    Be,
    Negation,
    Subordinator,
    Person,
    Preamble,
    Fact,
    Event,
    Inquiry,
    Value,
    Artifact,
    Usage,
    English,
    Foreign,
    /// Not a word of prose: an identifier, a path, a number, something quoted.
    Literal,
    /// A comma, a bracket, a colon or a dash.
    Pause,
}

impl Tag {
    fn is_verb(self) -> bool {
        self as u8 <= Self::Stative as u8
    }
}

/// The inflection of a verb.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Base,
    /// "deletes", which is also how a plural looks.
    Third,
    Participle,
    Gerund,
}

/// What is known of a word.
#[derive(Debug, Clone, Copy)]
pub(super) struct Entry {
    tags: u64,
    pub(super) form: Form,
}

impl Entry {
    pub(super) const UNKNOWN: Self = Self { tags: 0, form: Form::Base };

    pub(super) fn tagged(tag: Tag) -> Self {
        Self { tags: 1 << tag as u32, form: Form::Base }
    }

    /// Looks up a word in lower case. An unknown one gets the form that its ending suggests.
    pub(super) fn of(word: &str) -> Self {
        if let Some(entry) = LEXICON.get(word) {
            return *entry;
        }
        let prefixed = ["un", "re", "auto"].iter().find_map(|prefix| {
            let stem = LEXICON.get(word.strip_prefix(prefix).filter(|stem| stem.len() > 3)?)?;
            // "unchanged" is an adjective.
            (stem.is(Tag::Effect) && stem.form != Form::Participle).then_some(stem.form)
        });
        if let Some(form) = prefixed {
            return Self { form, ..Self::tagged(Tag::Effect) };
        }
        let ends = |ending| word.len() > 4 && word.ends_with(ending);
        match () {
            () if ends("ly") => Self::tagged(Tag::Adverb),
            () if ends("ed") => Self { tags: 0, form: Form::Participle },
            () if ends("ing") => Self { tags: 0, form: Form::Gerund },
            () if word.len() > 3
                && word.ends_with('s')
                && !word.ends_with("ss")
                && !word.ends_with("us") =>
            {
                Self { tags: 0, form: Form::Third }
            }
            () => Self::UNKNOWN,
        }
    }

    pub(super) fn is(self, tag: Tag) -> bool {
        self.tags & 1 << tag as u32 != 0
    }

    pub(super) fn is_known(self) -> bool {
        self.tags != 0
    }
}

static LEXICON: LazyLock<HashMap<String, Entry>> = LazyLock::new(|| {
    let mut lexicon = HashMap::<String, Entry>::with_capacity(6000);
    let (mut tags, mut verbs) = (0, false);
    for line in include_str!("lexicon.txt").lines().filter(|line| !line.starts_with('#')) {
        if let Some(header) = line.strip_prefix('[') {
            tags = 0;
            for name in header.trim_end_matches(']').split(' ') {
                let tag: Result<_, serde::de::value::Error> =
                    Tag::deserialize(name.into_deserializer());
                let tag = tag.expect("the lexicon's headers name tags");
                tags |= Entry::tagged(tag).tags;
                verbs = tag.is_verb();
            }
            continue;
        }
        for word in line.split_whitespace() {
            let forms = if verbs { inflect(word) } else { vec![(word.into(), Form::Base)] };
            for (text, form) in forms {
                lexicon.entry(text).or_insert(Entry { tags: 0, form }).tags |= tags;
            }
        }
    }
    lexicon
});

fn inflect(verb: &str) -> Vec<(String, Form)> {
    let (base, irregular) = verb.split_once('/').map_or((verb, None), |(b, p)| (b, Some(p)));
    let is_vowel = |letter: &u8| b"aeiou".contains(letter);
    let mut forms = vec![(base.to_owned(), Form::Base)];
    let mut add = |stem: &str, ending: &str, form| forms.push(([stem, ending].concat(), form));
    if let Some(participle) = irregular {
        add(participle, "", Form::Participle);
    }
    let but_last = &base[..base.len() - 1];
    match base.as_bytes() {
        [.., before, b'y'] if !is_vowel(before) => {
            add(but_last, "ies", Form::Third);
            add(but_last, "ied", Form::Participle);
            add(base, "ing", Form::Gerund);
        }
        [.., b'e'] => {
            add(base, "s", Form::Third);
            add(but_last, "ed", Form::Participle);
            add(but_last, "ing", Form::Gerund);
        }
        letters => {
            let hisses =
                matches!(letters, [.., b's' | b'x' | b'z' | b'o'] | [.., b'c' | b's', b'h']);
            add(base, if hisses { "es" } else { "s" }, Form::Third);
            // Whether the last letter doubles depends on stress, so both spellings are known.
            for stem in [base, &[base, &base[but_last.len()..]].concat()] {
                add(stem, "ed", Form::Participle);
                add(stem, "ing", Form::Gerund);
            }
        }
    }
    forms
}
