//! The keys of the index.

use std::{
    collections::HashMap,
    hash::{BuildHasher, BuildHasherDefault, Hasher, RandomState},
    sync::LazyLock,
};

use rust_stemmers::{Algorithm, Stemmer};

/// A word's stem or a tool's name, hashed once so that it is cheap to look up in many segments.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Term(u64);

/// Secret, so that a server cannot choose words that collide.
static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);

impl Term {
    /// The term that all forms of `word` share.
    pub(crate) fn word(word: &str) -> Self {
        // The stemmer leaves the plural of an acronym, such as `PRs`, as it is.
        let is_acronym =
            |stem: &&str| stem.len() > 1 && !stem.contains(['a', 'e', 'i', 'o', 'u', 'y', 's']);
        let word = word.strip_suffix('s').filter(is_acronym).unwrap_or(word);
        let language = match word.chars().next() {
            Some('а'..='я') => Algorithm::Russian,
            Some('ء'..='ي') => Algorithm::Arabic,
            _ => Algorithm::English,
        };
        Self(KEY.hash_one(Stemmer::create(language).stem(word)))
    }

    /// Two words as one, so that `check out` meets `checkout` and a phrase meets the same phrase.
    pub(crate) fn pair(first: &str, second: &str) -> Self {
        Self::word(&[first, second].concat())
    }

    /// A whole name, whatever its case.
    pub(crate) fn name(name: &str) -> Self {
        Self(KEY.hash_one((name.to_lowercase(), "name")))
    }
}

pub(crate) type TermMap<V> = HashMap<Term, V, BuildHasherDefault<AlreadyHashed>>;

#[derive(Default)]
pub(crate) struct AlreadyHashed(u64);

impl Hasher for AlreadyHashed {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(self.0, |hash, &byte| hash.rotate_left(8) ^ u64::from(byte));
    }

    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
