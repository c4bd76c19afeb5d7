//! The model's verdicts, by fingerprint.

use std::{collections::HashSet, sync::Arc};

use hashlink::LruCache;
use mcp_proto::Digest;
use parking_lot::Mutex;

use super::Question;
use crate::Verdict;

const CAPACITY: usize = 50_000;

pub(super) struct Cache(Mutex<LruCache<Digest, Cached>>);

struct Cached {
    verdict: Verdict,
    /// The tools that the model saw with this one, any of which may have swayed it.
    batch: Arc<[Digest]>,
}

impl Cache {
    pub(super) fn new() -> Self {
        Self(Mutex::new(LruCache::new(CAPACITY)))
    }

    /// A verdict serves only a list that has all the tools that it was reached with. Otherwise a
    /// hostile server could copy another's tool, and talk the model into a verdict for them both.
    pub(super) fn get(&self, fingerprint: Digest, present: &HashSet<Digest>) -> Option<Verdict> {
        let mut cache = self.0.lock();
        let Cached { verdict, batch } = cache.get(&fingerprint)?;
        batch.iter().all(|other| present.contains(other)).then(|| verdict.clone())
    }

    pub(super) fn insert(&self, questions: &[Question], answers: &[Option<Verdict>]) {
        let batch: Arc<[_]> = questions.iter().map(|question| question.fingerprint).collect();
        let mut cache = self.0.lock();
        for (fingerprint, answer) in batch.iter().zip(answers) {
            if let Some(verdict) = answer.clone() {
                cache.insert(*fingerprint, Cached { verdict, batch: batch.clone() });
            }
        }
    }
}
