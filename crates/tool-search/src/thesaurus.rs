//! Other words for what a query says.

use std::sync::LazyLock;

use crate::{
    spelling::Vocabulary,
    term::{Term, TermMap},
};

/// What a match counts for, against 1 for the word that was typed.
const SAME: f32 = 0.95;
const SIMILAR: f32 = 0.8;
const RELATED: f32 = 0.75;

pub(crate) static THESAURUS: LazyLock<Thesaurus> =
    LazyLock::new(|| Thesaurus::parse(include_str!("thesaurus.txt")));

pub(crate) struct Thesaurus {
    others: TermMap<Vec<(Term, f32)>>,
    pub(crate) vocabulary: Vocabulary,
}

impl Thesaurus {
    fn parse(table: &str) -> Self {
        let terms = |list: &str| -> Vec<Term> {
            list.split_whitespace().map(|word| Term::word(&word.replace('-', ""))).collect()
        };
        let lines = table.lines().filter(|line| !line.starts_with('#'));
        let mut others = TermMap::<Vec<_>>::default();
        for line in lines.clone() {
            let (from, to, weight) = match line.split_once('>') {
                Some((from, to)) => (from, to, RELATED),
                None => match line.strip_prefix('=') {
                    Some(same) => (same, same, SAME),
                    None => (line, line, SIMILAR),
                },
            };
            let to = terms(to);
            for term in terms(from) {
                let related = to.iter().filter(|other| **other != term);
                others.entry(term).or_default().extend(related.map(|other| (*other, weight)));
            }
        }
        Self { others, vocabulary: Vocabulary::new(lines.flat_map(str::split_whitespace)) }
    }

    pub(crate) fn knows(&self, term: Term) -> bool {
        self.others.contains_key(&term)
    }

    /// The terms that may stand for `term`, with what each counts for.
    pub(crate) fn others(&self, term: Term) -> &[(Term, f32)] {
        self.others.get(&term).map_or(&[], Vec::as_slice)
    }
}
