//! The built-in policies, as a connector's `approval` option names them.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, SeqAccess, value::SeqAccessDeserializer},
};

use super::{Answer, Judge, Policy, PolicyError, PolicyRequest, Rule, auto::Auto, rules::Rules};
use crate::ExpressionError;

/// Which reads need a person, and which calls are denied. A write always needs a person.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum PolicySpec {
    /// No read needs a person.
    #[default]
    Never,
    /// The first use of a tool by a caller in a session needs a person.
    Once,
    /// Every call needs a person.
    Always,
    /// A model judges, and asks a person on any doubt.
    Auto,
    /// The first rule that matches answers.
    #[serde(untagged)]
    Rules(Vec<Rule>),
}

/// Why a [`PolicySpec`] cannot be saved.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PolicySpecError {
    /// `auto` has nothing to ask.
    #[error("the `auto` policy needs a model, and the operator has configured none")]
    NoModel,
    /// The list of rules is too long.
    #[error("a policy may have {limit} rules")]
    TooManyRules {
        /// The most that it may have.
        limit: usize,
    },
    /// A rule's condition is faulty.
    #[error("rule {number}: {error}")]
    Rule {
        /// Counted from 1.
        number: usize,
        /// What is wrong with it.
        error: ExpressionError,
    },
}

impl PolicySpec {
    /// Checks it and makes the policy. Only `auto` needs a `judge`.
    pub fn compile(
        &self,
        judge: Option<Arc<dyn Judge>>,
    ) -> Result<Arc<dyn Policy>, PolicySpecError> {
        Ok(match self {
            Self::Never => Arc::new(Fixed(Answer::NotApplicable)),
            Self::Once => Arc::new(Once),
            Self::Always => Arc::new(Fixed(Answer::UserApproval)),
            Self::Auto => Arc::new(Auto(judge.ok_or(PolicySpecError::NoModel)?)),
            Self::Rules(rules) => Arc::new(Rules::compile(rules)?),
        })
    }
}

/// By hand, because an untagged variant would hide what is wrong with a rule.
impl<'de> Deserialize<'de> for PolicySpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(SpecVisitor)
    }
}

struct SpecVisitor;

impl<'de> de::Visitor<'de> for SpecVisitor {
    type Value = PolicySpec;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(r#""never", "once", "always", "auto", or a list of {when, answer} rules"#)
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<PolicySpec, E> {
        match name {
            "never" => Ok(PolicySpec::Never),
            "once" => Ok(PolicySpec::Once),
            "always" => Ok(PolicySpec::Always),
            "auto" => Ok(PolicySpec::Auto),
            _ => Err(E::invalid_value(de::Unexpected::Str(name), &self)),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, rules: A) -> Result<PolicySpec, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(rules)).map(PolicySpec::Rules)
    }
}

struct Fixed(Answer);

#[async_trait]
impl Policy for Fixed {
    async fn decide(&self, _: &PolicyRequest<'_>) -> Result<Answer, PolicyError> {
        Ok(self.0.clone())
    }

    fn uses_approved_tools(&self) -> bool {
        false
    }
}

struct Once;

#[async_trait]
impl Policy for Once {
    async fn decide(&self, request: &PolicyRequest<'_>) -> Result<Answer, PolicyError> {
        let approved = request.approved_tools.iter().any(|tool| tool == request.tool_name);
        Ok(if approved { Answer::Approved } else { Answer::UserApproval })
    }
}
