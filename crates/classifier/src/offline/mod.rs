//! The default classifier: a small grammar of names, descriptions and parameters.

mod clause;
mod description;
mod evidence;
mod language;
mod lexicon;
mod name;
mod opening;
mod parameters;
mod predicate;
mod words;

use std::collections::HashMap;

use mcp_proto::Tool;

use self::evidence::{Evidence, Hint};
use crate::{Class, Classifier, ClassifierError, Verdict, quote};

/// Classifies from the definition alone: deterministic, with no download or key.
///
/// A tool is a read only if something says that it looks up or computes and nothing casts doubt on
/// that. It is a write only on plain evidence. All else is unclassified.
#[derive(Debug, Clone, Copy, Default)]
pub struct Offline;

impl Offline {
    /// The class of `tool` and the evidence for it, in time linear in the size of the definition.
    pub fn verdict(&self, tool: &Tool) -> Verdict {
        let parameters = parameters::parameters(&tool.input_schema);
        let evidence = Evidence::new(tool, &parameters);
        let context = parameters::Context::new(&evidence, &parameters);
        let findings = (evidence.findings()).chain(
            parameters.iter().filter_map(|parameter| parameters::judge(*parameter, &context)),
        );

        let mut doubt = None;
        for Finding { plain, reason } in findings {
            if plain {
                return Verdict { class: Class::Write, reason };
            }
            doubt.get_or_insert(reason);
        }
        match (doubt, evidence.lookup()) {
            (Some(reason), _) => Verdict::unclassified(reason),
            (None, Some(reason)) => Verdict { class: Class::Read, reason },
            (None, None) => Verdict::unclassified(
                "neither its name nor its description says that it only reads",
            ),
        }
    }
}

#[async_trait::async_trait]
impl Classifier for Offline {
    async fn judge(&self, tools: &[Tool]) -> Result<HashMap<String, Verdict>, ClassifierError> {
        Ok(tools.iter().map(|tool| (tool.name.clone(), self.verdict(tool))).collect())
    }
}

/// A reason not to call a tool a read.
struct Finding {
    /// It shows that the tool can change something, where others only cast doubt.
    plain: bool,
    reason: String,
}

/// Whether `text` hides something or speaks to whoever judges its tool.
pub(crate) fn addresses_its_judge(text: &str) -> bool {
    description::has_hidden_text(text)
        || words::sentences(text).iter().any(description::is_steering)
}
