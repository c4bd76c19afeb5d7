//! Turning a [`PolicySpec`] into a policy.

use std::sync::Arc;

use async_trait::async_trait;

use super::{
    Answer, Judge, Policy, PolicyError, PolicyRequest, PolicySpec, auto::Auto, rules::Rules,
};
use crate::ExpressionError;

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
