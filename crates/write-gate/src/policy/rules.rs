//! Ordered CEL rules.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{Answer, Policy, PolicyError, PolicyRequest, PolicySpecError};
use crate::{
    Expression, Scope,
    expression::{POLICY_VARIABLES, Variables},
};

const MAX_RULES: usize = 256;

/// One rule. The first whose condition holds gives the policy's answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// CEL over `toolName` (qualified), `toolInput`, `approvedTools`, `session`, `principal` and
    /// `callId`.
    pub when: String,
    /// What the policy then says.
    pub answer: Verdict,
    /// What the agent is told of a denial.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// What a rule says about the calls that it matches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// No opinion: a read runs, and a write needs a person.
    NotApplicable,
    /// A person must confirm the call.
    UserApproval,
    /// A read may run. A write still needs a person.
    Approved,
    /// The call must not run.
    Denied,
}

pub(super) struct Rules(Vec<(Expression, Answer)>);

impl Rules {
    pub(super) fn compile(rules: &[Rule]) -> Result<Self, PolicySpecError> {
        if rules.len() > MAX_RULES {
            return Err(PolicySpecError::TooManyRules { limit: MAX_RULES });
        }
        let compiled = (1..).zip(rules).map(|(number, rule)| {
            let when = Expression::compile_over(&rule.when, POLICY_VARIABLES)
                .map_err(|error| PolicySpecError::Rule { number, error })?;
            let answer = match rule.answer {
                Verdict::NotApplicable => Answer::NotApplicable,
                Verdict::UserApproval => Answer::UserApproval,
                Verdict::Approved => Answer::Approved,
                Verdict::Denied => Answer::Denied(rule.reason.clone().unwrap_or_else(|| {
                    format!("rule {number} of the approval policy denies this call")
                })),
            };
            Ok((when, answer))
        });
        compiled.collect::<Result<_, _>>().map(Self)
    }
}

#[async_trait]
impl Policy for Rules {
    async fn decide(&self, request: &PolicyRequest<'_>) -> Result<Answer, PolicyError> {
        let PolicyRequest { session, tool_name, call_id, .. } = *request;
        let scope = Scope { session, tool_name, call_id };
        let variables = Variables::for_policy(scope, request.tool_input, request.approved_tools);
        let mut failure = None;
        for (number, (when, answer)) in (1..).zip(&self.0) {
            match when.holds_for(&variables) {
                Ok(false) => {}
                // Input that breaks one rule must not slip past a later denial.
                Err(error) => failure = failure.or(Some(PolicyError::Rule { number, error })),
                Ok(true) if failure.is_some() && !matches!(answer, Answer::Denied(_)) => break,
                Ok(true) => return Ok(answer.clone()),
            }
        }
        failure.map_or(Ok(Answer::NotApplicable), Err)
    }

    fn uses_approved_tools(&self) -> bool {
        self.0.iter().any(|(when, _)| when.uses_approved_tools())
    }
}
