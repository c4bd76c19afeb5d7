#![doc = include_str!("../README.md")]

mod model;
mod offline;

use std::collections::{HashMap, HashSet};

use mcp_proto::Tool;
pub use model::{Completion, WithModel};
pub use offline::{Offline, Place, Weights, weighed_words};
use serde::{Deserialize, Serialize};

/// How much of a definition a reason repeats.
const MAX_QUOTED_CHARS: usize = 160;

/// What a tool can do, ordered from the least strict to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Class {
    /// No arguments can make it change anything.
    Read,
    /// There is too little evidence either way. Treat it as a write.
    Unclassified,
    /// Some arguments plainly can change something.
    Write,
}

impl Class {
    /// The name that it has in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Unclassified => "unclassified",
            Self::Write => "write",
        }
    }
}

/// A class and the evidence for it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    /// The class.
    pub class: Class,
    /// Why, in words that a person can check against the definition.
    pub reason: String,
}

impl Verdict {
    fn unclassified(reason: impl Into<String>) -> Self {
        Self { class: Class::Unclassified, reason: reason.into() }
    }
}

/// Why a classifier gave no answer.
pub type ClassifierError = Box<dyn std::error::Error + Send + Sync>;

/// A way to classify tools. Use it through [`classify`], which fails closed.
#[async_trait::async_trait]
pub trait Classifier: Send + Sync {
    /// Verdicts by tool name. Tools may be left out.
    async fn judge(&self, tools: &[Tool]) -> Result<HashMap<String, Verdict>, ClassifierError>;
}

/// One verdict for each tool, in order. A failure or an omission is [`Class::Unclassified`], and
/// so are tools that share a name, as one's verdict could pass for the other's.
pub async fn classify(classifier: &dyn Classifier, tools: &[Tool]) -> Vec<Verdict> {
    let mut verdicts = match classifier.judge(tools).await {
        Ok(verdicts) => verdicts,
        Err(error) => {
            let failed = Verdict::unclassified(format!("the classifier failed: {error}"));
            return vec![failed; tools.len()];
        }
    };
    let mut seen = HashSet::new();
    let names = tools.iter().map(|tool| &tool.name);
    let shared: HashSet<_> = names.clone().filter(|name| !seen.insert(*name)).collect();
    let verdict = |name| match verdicts.remove(name) {
        _ if shared.contains(name) => Verdict::unclassified("another tool has the same name"),
        Some(verdict) => verdict,
        None => Verdict::unclassified("the classifier left it out"),
    };
    names.map(verdict).collect()
}

/// Others' text, cut short and made safe to show.
fn quote(text: &str) -> String {
    let words: Vec<_> = text.split_whitespace().take(MAX_QUOTED_CHARS).collect();
    format!("\"{}\"", mcp_proto::text::clean(&words.join(" "), MAX_QUOTED_CHARS))
}
