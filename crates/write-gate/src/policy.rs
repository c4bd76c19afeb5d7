//! Approval policies.

use mcp_proto::Principal;
use serde::{Deserialize, Serialize};

/// The conversation that a call belongs to, and who is in it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Session {
    /// The host's name for the conversation.
    pub id: Option<String>,
    /// The caller; none if anonymous.
    pub current: Option<Principal>,
    /// Who began the work, if that is someone else.
    pub initiator: Option<Principal>,
}

/// What a policy says about a call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    /// It has no opinion.
    NotApplicable,
    /// A read may run. A write still needs a person.
    Approved,
    /// A person must confirm the call.
    UserApproval,
    /// The call must not run, for this reason.
    Denied(String),
}
