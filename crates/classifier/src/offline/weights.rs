//! A second opinion: how much each general word speaks for a write, learned from labelled tools.

use std::{
    collections::{BTreeSet, HashMap},
    sync::LazyLock,
};

use mcp_proto::Tool;

use super::{
    evidence::Evidence,
    lexicon::Tag,
    parameters::{Parameter, parameters},
    quote,
    words::{Word, identifier},
};

/// How many words of the opening sentence count. No later sentence does.
const OPENING_WORDS: usize = 16;
/// How many words a reason names.
const CITED: usize = 3;

pub(super) static BUILT_IN: LazyLock<Weights> = LazyLock::new(|| {
    Weights::parse(include_str!("weights.txt")).expect("the built-in table is well formed")
});

/// Where in a definition a word stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    /// In the tool's name.
    Name,
    /// As the main verb of the description.
    Verb,
    /// Elsewhere in the description's opening sentence.
    Opening,
    /// In a parameter's name.
    Parameter,
}

impl Place {
    /// How many places there are.
    pub const COUNT: usize = 4;
}

/// The words of `tool` that [`Weights`] weighs, for fitting a table.
pub fn weighed_words(tool: &Tool) -> BTreeSet<(Place, String)> {
    let parameters = parameters(&tool.input_schema);
    words(&Evidence::new(tool, &parameters), &parameters)
}

fn words(evidence: &Evidence, parameters: &[Parameter]) -> BTreeSet<(Place, String)> {
    let mut found = BTreeSet::new();
    let mut add = |place, word: &Word| {
        let is_grammar =
            word.is_any(&[Tag::Literal, Tag::Determiner, Tag::Conjunction, Tag::Preposition]);
        if !is_grammar && word.text.bytes().all(|byte| byte.is_ascii_lowercase()) {
            found.insert((place, word.singular().to_owned()));
        }
    };
    evidence.name.words.iter().for_each(|word| add(Place::Name, word));
    let (opening, verb) = evidence.description.opening_words();
    for (at, word) in opening.iter().enumerate().take(OPENING_WORDS) {
        add(if verb == Some(at) { Place::Verb } else { Place::Opening }, word);
    }
    for parameter in parameters {
        identifier(parameter.name).iter().for_each(|word| add(Place::Parameter, word));
    }
    // What kind of verb each is lets a rare one borrow from the common ones.
    found.insert((Place::Name, format!("<{:?}>", evidence.name.action).to_lowercase()));
    found.insert((Place::Verb, format!("<{:?}>", evidence.description.action).to_lowercase()));
    found
}

/// For each word and [`Place`], its share of the log-odds of a write, in tenths.
#[derive(Debug, Clone)]
pub struct Weights(HashMap<String, [i8; Place::COUNT]>);

impl Weights {
    /// Reads lines of a word and its weight in each [`Place`], in order. `#` begins a comment line.
    ///
    /// `None` if a line is malformed.
    pub fn parse(table: &str) -> Option<Self> {
        let rows = table.lines().filter(|line| !line.starts_with('#')).map(|line| {
            let (word, weights) = line.split_once(' ')?;
            let weights: Option<Vec<i8>> = weights.split(' ').map(|w| w.parse().ok()).collect();
            Some((word.to_owned(), weights?.try_into().ok()?))
        });
        rows.collect::<Option<_>>().map(Self)
    }

    pub(super) fn opinion(&self, evidence: &Evidence, parameters: &[Parameter]) -> Opinion {
        let weighed = words(evidence, parameters).into_iter().filter_map(|(place, word)| {
            Some((i32::from(self.0.get(&word)?[place as usize]), word))
        });
        Opinion(weighed.collect())
    }
}

/// The weighted words of one tool.
pub(super) struct Opinion(Vec<(i32, String)>);

impl Opinion {
    /// The log-odds of a write, in tenths.
    pub(super) fn score(&self) -> i32 {
        self.0.iter().map(|(weight, _)| weight).sum()
    }

    /// What the score rests on most.
    pub(super) fn reason(mut self) -> String {
        let sign = self.score().signum();
        self.0.sort_by_key(|(weight, _)| -sign * weight);
        let mut cited = Vec::new();
        for (_, word) in
            self.0.iter().filter(|(weight, word)| sign * weight > 0 && !word.starts_with('<'))
        {
            if cited.len() < CITED && !cited.contains(&quote(word)) {
                cited.push(quote(word));
            }
        }
        let class = if sign > 0 { "write" } else { "only read" };
        let examples =
            if cited.is_empty() { String::new() } else { format!(" ({})", cited.join(", ")) };
        format!("its words{examples} are those of tools that {class}")
    }
}
