//! The default classifier.

use std::collections::HashMap;

use mcp_proto::Tool;

use crate::{Class, Classifier, ClassifierError, Verdict};

const READS: &[&str] = &["get", "list", "search", "read", "describe", "find", "show"];
const WRITES: &[&str] = &["create", "update", "delete", "remove", "add", "set", "send", "write"];

/// Classifies from the definition alone: deterministic, with no download or key.
#[derive(Debug, Clone, Copy, Default)]
pub struct Offline;

impl Offline {
    /// The class of `tool` and the evidence for it.
    pub fn verdict(&self, tool: &Tool) -> Verdict {
        let name = tool.name.to_lowercase();
        let words: Vec<_> = name.split(|c: char| !c.is_alphanumeric()).collect();
        let (class, reason) = match words.iter().find(|word| WRITES.contains(word)) {
            Some(verb) => (Class::Write, format!("its name says \"{verb}\"")),
            None if READS.contains(&words[0]) => {
                (Class::Read, format!("its name says \"{}\"", words[0]))
            }
            None => (Class::Unclassified, "its name does not say what it does".into()),
        };
        Verdict { class, reason }
    }
}

#[async_trait::async_trait]
impl Classifier for Offline {
    async fn judge(&self, tools: &[Tool]) -> Result<HashMap<String, Verdict>, ClassifierError> {
        Ok(tools.iter().map(|tool| (tool.name.clone(), self.verdict(tool))).collect())
    }
}
