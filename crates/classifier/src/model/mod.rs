//! A language model's second opinion on the offline verdicts.

mod cache;
mod prompt;

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use futures_util::{StreamExt, stream};
use mcp_proto::Tool;

use self::{cache::Cache, prompt::Question};
use crate::{Class, Classifier, ClassifierError, Offline, Verdict, offline::addresses_its_judge};

const MAX_BATCH_TOOLS: usize = 20;
const CONCURRENT_BATCHES: usize = 4;
/// After so many failed requests the model is taken to be down, and the rest are not sent.
const MAX_FAILURES: usize = 3;

/// A language model.
#[async_trait::async_trait]
pub trait Completion: Send + Sync {
    /// The model's reply to one system and one user message. It must give up after a deadline.
    async fn complete(&self, system: &str, user: &str) -> Result<String, ClassifierError>;
}

/// Asks a model about each tool that [`Offline`] does not call a write.
///
/// The model may settle an unclassified tool or tighten a read; it never loosens a write. A tool
/// that it leaves out, or that it could not be asked about, is unclassified.
pub struct WithModel {
    model: Arc<dyn Completion>,
    cache: Cache,
    batch_bytes: usize,
}

impl WithModel {
    /// The default of [`Self::batch_bytes`]: 48 KiB.
    pub const BATCH_BYTES: usize = 48 << 10;

    /// A classifier with an empty cache, which holds the verdicts on up to 50,000 definitions.
    pub fn new(model: Arc<dyn Completion>) -> Self {
        Self { model, cache: Cache::new(), batch_bytes: Self::BATCH_BYTES }
    }

    /// Limits the definitions in one request to `bytes`, so that they fit in the model's context.
    ///
    /// A longer definition is unclassified: a model shown only part of it could miss what matters.
    #[must_use]
    pub fn batch_bytes(self, bytes: usize) -> Self {
        Self { batch_bytes: bytes, ..self }
    }

    async fn ask(&self, batch: &[Question<'_>], failures: &AtomicUsize) -> Vec<(String, Verdict)> {
        let answers = if failures.load(Relaxed) >= MAX_FAILURES {
            Err("it had already failed on other tools".into())
        } else {
            let reply = self.model.complete(prompt::INSTRUCTIONS, &prompt::message(batch)).await;
            reply.and_then(|reply| prompt::verdicts(batch, &reply))
        };
        let verdicts: Vec<_> = match answers {
            Ok(answers) => {
                self.cache.insert(batch, &answers);
                let left_out = || Verdict::unclassified("the model left it out");
                answers.into_iter().map(|answer| answer.unwrap_or_else(left_out)).collect()
            }
            Err(error) => {
                failures.fetch_add(1, Relaxed);
                vec![Verdict::unclassified(format!("the model failed: {error}")); batch.len()]
            }
        };
        batch.iter().map(|question| question.name.to_owned()).zip(verdicts).collect()
    }
}

#[async_trait::async_trait]
impl Classifier for WithModel {
    async fn judge(&self, tools: &[Tool]) -> Result<HashMap<String, Verdict>, ClassifierError> {
        let mut verdicts = HashMap::new();
        let mut questions = Vec::new();
        for tool in tools {
            match screen(tool, self.batch_bytes) {
                Ok(question) => questions.push(question),
                Err(verdict) => drop(verdicts.insert(tool.name.clone(), verdict)),
            }
        }
        let present: HashSet<_> = questions.iter().map(|question| question.fingerprint).collect();
        questions.retain(|question| {
            let cached = self.cache.get(question.fingerprint, &present);
            cached.map(|verdict| verdicts.insert(question.name.to_owned(), verdict)).is_none()
        });

        let failures = AtomicUsize::new(0);
        let requests: Vec<_> =
            batches(&questions, self.batch_bytes).map(|batch| self.ask(batch, &failures)).collect();
        verdicts.extend(stream::iter(requests).buffer_unordered(CONCURRENT_BATCHES).concat().await);
        Ok(verdicts)
    }
}

impl std::fmt::Debug for WithModel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("WithModel").finish_non_exhaustive()
    }
}

/// The question to put to the model, or the verdict if there is none to put.
fn screen(tool: &Tool, max_bytes: usize) -> Result<Question<'_>, Verdict> {
    let offline = Offline.verdict(tool);
    if offline.class == Class::Write {
        return Err(offline);
    }
    let question = Question::new(tool);
    if question.size() > max_bytes {
        Err(Verdict::unclassified("its definition is too long to show to the model"))
    } else if question.texts().any(addresses_its_judge) {
        Err(Verdict::unclassified(
            "its definition has hidden text or tries to steer how it is judged",
        ))
    } else {
        Ok(question)
    }
}

fn batches<'a, 'b>(
    mut rest: &'a [Question<'b>],
    max_bytes: usize,
) -> impl Iterator<Item = &'a [Question<'b>]> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let fitting = rest.iter().take(MAX_BATCH_TOOLS).take_while(|question| {
            bytes += question.size();
            bytes <= max_bytes
        });
        let count = fitting.count().max(1);
        rest.split_off(..count)
    })
}
