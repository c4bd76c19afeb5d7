//! Who makes a call, and in which conversation.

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
