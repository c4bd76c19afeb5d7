//! Calls.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ports::Outcome;

/// How a call stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Status {
    /// It ran and succeeded.
    Completed,
    /// The tool reported an error, or the server could not be used.
    Failed,
    /// A gate stopped it, and nothing was sent.
    Refused,
    /// The server asked a question.
    InputRequired,
    /// The server wants the user to sign in.
    SignInRequired,
    /// It was sent and has not been answered. It may have run, and is never sent again.
    OutcomeUnknown,
}

impl From<Status> for Outcome {
    fn from(status: Status) -> Self {
        match status {
            Status::Completed => Self::Completed,
            Status::Failed => Self::Failed,
            Status::Refused => Self::Refused,
            Status::InputRequired => Self::InputRequired,
            Status::SignInRequired => Self::SignInRequired,
            Status::OutcomeUnknown => Self::OutcomeUnknown,
        }
    }
}
