//! Turns a query into the terms to look for.

use crate::{
    Segment,
    segment::Entry,
    spelling::corrections,
    term::Term,
    thesaurus::THESAURUS,
    words::{asks_for_change, is_filler, words},
};

/// How much of a query is read.
const MAX_WORDS: usize = 48;
/// How many unknown words of one query are corrected, and to how many words each.
const MAX_CORRECTED: usize = 4;
const MAX_CORRECTIONS: usize = 4;

/// What a match counts for, against 1 for the word that was typed.
const CORRECTION: f32 = 0.8;
const PAIR: f32 = 0.55;

const QUESTIONS: &[&str] = &["what", "which", "who", "when", "where", "why", "is", "are", "did"];

/// One word of the query, and the terms that satisfy it. Only its best match in a tool counts.
pub(crate) type Concept = Vec<Choice>;

pub(crate) struct Choice {
    /// The segments that have the term.
    pub(crate) found: Vec<(usize, Entry)>,
    /// How faithful the term is to the word, from 0 to 1.
    pub(crate) fidelity: f32,
    /// The worth of a full match: fidelity times rarity.
    pub(crate) worth: f32,
}

pub(crate) struct Query {
    pub(crate) concepts: Vec<Concept>,
    /// It asks for a change, and not for information.
    pub(crate) changes: bool,
}

impl Query {
    pub(crate) fn new(segments: &[&Segment], text: &str) -> Self {
        let words = words(text, MAX_WORDS);
        let is_question = words.first().is_some_and(|word| QUESTIONS.contains(&word.as_str()));
        let changes = !is_question && words.iter().any(|word| asks_for_change(word));
        Self { concepts: concepts(segments, &words), changes }
    }
}

fn concepts(segments: &[&Segment], words: &[String]) -> Vec<Concept> {
    let corpus = Corpus { segments, tools: segments.iter().map(|s| s.names.len()).sum() };
    let mut corrections_left = MAX_CORRECTED;
    let mut seen = Vec::new();
    let mut concepts = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let term = Term::word(word);
        if is_filler(word) || seen.contains(&term) {
            continue;
        }
        seen.push(term);

        let typed = corpus.choice(term, 1.0, f32::MAX);
        let rarity = typed.worth;
        let mut others = THESAURUS.others(term).to_vec();
        if typed.found.is_empty() && others.is_empty() && corrections_left > 0 {
            corrections_left -= 1;
            for term in corpus.corrections(word) {
                others.push((term, CORRECTION));
                others.extend(THESAURUS.others(term).iter().map(|&(t, f)| (t, f * CORRECTION)));
            }
        }
        let around = &words[index.saturating_sub(1)..words.len().min(index + 2)];
        let mut concept = vec![typed];
        for [first, second] in around.array_windows() {
            let pair = Term::pair(first, second);
            concept.push(corpus.choice(pair, PAIR, f32::MAX));
            others.extend(THESAURUS.others(pair));
        }
        others.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
        others.dedup_by_key(|(term, _)| *term);
        // A rare synonym of a common word is no better a clue than that word.
        concept
            .extend(others.iter().map(|&(term, fidelity)| corpus.choice(term, fidelity, rarity)));
        concepts.push(concept);
    }
    concepts
}

struct Corpus<'a> {
    segments: &'a [&'a Segment],
    tools: usize,
}

impl Corpus<'_> {
    fn choice(&self, term: Term, fidelity: f32, max_rarity: f32) -> Choice {
        let found: Vec<_> = (self.segments.iter().enumerate())
            .filter_map(|(index, segment)| Some((index, segment.entry(term)?)))
            .collect();
        let tools: f32 = found.iter().map(|(_, entry)| entry.tools.max(1) as f32).sum();
        let rarity = (1.0 + (self.tools as f32 - tools).max(0.0) / (tools + 0.5)).ln().max(0.1);
        Choice { found, fidelity, worth: fidelity * rarity.min(max_rarity) }
    }

    fn corrections(&self, word: &str) -> impl Iterator<Item = Term> {
        let known = self.segments.iter().map(|segment| &segment.vocabulary);
        let known: Vec<_> = known.chain([&THESAURUS.vocabulary]).collect();
        corrections(word, &known).into_iter().take(MAX_CORRECTIONS).map(Term::word)
    }
}
