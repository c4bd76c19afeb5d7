//! Finds the words that a misspelt or unfinished one may stand for.

use std::collections::BTreeMap;

/// Shorter words are one slip away from too many others.
const MIN_LETTERS: usize = 4;
/// From this length on, two slips are forgiven.
const LONG_WORD: usize = 8;

/// The words of one segment, ordered by length.
#[derive(Debug, Default)]
pub(crate) struct Vocabulary {
    /// Each word's length and set of letters, which rule out nearly all words without reading them.
    shapes: Vec<Shape>,
    ends: Vec<u32>,
    text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Shape {
    length: u32,
    letters: u32,
}

impl Shape {
    fn of(word: &str) -> Self {
        word.chars().fold(Self { length: 0, letters: 0 }, |shape, c| Self {
            length: shape.length + 1,
            letters: shape.letters | 1 << (u32::from(c) % 32),
        })
    }
}

fn can_be_misspelt(word: &str) -> bool {
    word.chars().count() >= MIN_LETTERS && word.chars().all(char::is_alphabetic)
}

impl Vocabulary {
    pub(crate) fn new<'a>(words: impl Iterator<Item = &'a str>) -> Self {
        let mut words: Vec<_> = words
            .filter(|word| can_be_misspelt(word))
            .map(|word| (Shape::of(word), word))
            .collect();
        words.sort_unstable();
        words.dedup();
        let mut vocabulary = Self::default();
        for (shape, word) in words {
            vocabulary.text.push_str(word);
            vocabulary.shapes.push(shape);
            vocabulary.ends.push(vocabulary.text.len() as u32);
        }
        vocabulary
    }

    fn word(&self, index: usize) -> &str {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start as usize..self.ends[index] as usize]
    }

    /// The longer words that have all the letters of `typed`.
    fn longer(&self, typed: Shape) -> impl Iterator<Item = &str> {
        let start = self.shapes.partition_point(|shape| shape.length <= typed.length);
        (start..)
            .zip(&self.shapes[start..])
            .filter(move |(_, shape)| typed.letters & !shape.letters == 0)
            .map(|(index, _)| self.word(index))
    }

    /// The words whose length and letters allow them to be within `slips` of `typed`.
    fn near(&self, typed: Shape, slips: u32) -> impl Iterator<Item = &str> {
        let start = self.shapes.partition_point(|shape| shape.length + slips < typed.length);
        let few = move |letters: u32| (0..slips).fold(letters, |l, _| l & l.wrapping_sub(1)) == 0;
        (start..)
            .zip(&self.shapes[start..])
            .take_while(move |(_, shape)| shape.length <= typed.length + slips)
            .filter(move |(_, shape)| {
                few(shape.letters & !typed.letters) && few(typed.letters & !shape.letters)
            })
            .map(|(index, _)| self.word(index))
    }
}

/// The known words that are the fewest slips away from `typed` or, failing that, begin with it.
pub(crate) fn corrections<'a>(typed: &str, known: &[&'a Vocabulary]) -> Vec<&'a str> {
    if !can_be_misspelt(typed) {
        return Vec::new();
    }
    let shape = Shape::of(typed);
    let most = if shape.length as usize >= LONG_WORD { 2 } else { 1 };
    let within = |slips: u32| {
        let mut distances = BTreeMap::new();
        for word in known.iter().flat_map(|vocabulary| vocabulary.near(shape, slips)) {
            // Two slips with a wrong first letter make another word, not a typo.
            if slips == 1 || word.chars().next() == typed.chars().next() {
                distances.entry(word).or_insert_with(|| strsim::osa_distance(typed, word));
            }
        }
        distances.retain(|_, distance| *distance <= slips as usize);
        distances.into_keys().collect::<Vec<_>>()
    };
    let completions = || {
        let words = known.iter().flat_map(|vocabulary| vocabulary.longer(shape));
        let mut words: Vec<_> = words.filter(|word| word.starts_with(typed)).collect();
        words.sort_unstable_by_key(|word| (word.len(), *word));
        words.dedup();
        words
    };
    (1..=most).map(within).find(|words| !words.is_empty()).unwrap_or_else(completions)
}
