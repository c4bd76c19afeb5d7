//! Roles and their rights.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, error::Forbidden};

/// What a key or a member is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Runs the service: every workspace, plans and credits. It cannot be given, and decides no call.
    Operator,
    /// An admin who can also appoint owners and delete the workspace.
    Owner,
    /// Changes a workspace's settings, decides calls and makes them.
    Admin,
    /// Decides calls and reads the ledger.
    Approver,
    /// Searches and calls.
    Agent,
}

/// Something that only some roles may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Right {
    /// Search for tools and call them.
    Call,
    /// See others' calls, the ledger and notices.
    Observe,
    /// Approve and deny calls.
    Decide,
    /// Change settings, connectors, keys and members.
    Manage,
    /// Appoint owners and delete the workspace.
    Own,
    /// Create workspaces, and set plans and credits.
    Operate,
}

impl Right {
    /// The roles that have it, in words.
    pub(crate) fn holders(self) -> &'static str {
        match self {
            Self::Call => "an agent, an admin or an owner",
            Self::Observe | Self::Decide => "an approver, an admin or an owner",
            Self::Manage => "an admin or an owner",
            Self::Own => "an owner",
            Self::Operate => "the operator",
        }
    }
}

impl Role {
    /// Whether it has `right`.
    pub fn may(self, right: Right) -> bool {
        match self {
            Self::Operator => right != Right::Decide,
            Self::Owner => right != Right::Operate,
            Self::Admin => !matches!(right, Right::Operate | Right::Own),
            Self::Approver => matches!(right, Right::Observe | Right::Decide),
            Self::Agent => right == Right::Call,
        }
    }

    /// The name that it has in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Operator => "operator",
            Self::Owner => "owner",
            Self::Admin => "admin",
            Self::Approver => "approver",
            Self::Agent => "agent",
        }
    }

    /// Fails unless it has `right`.
    pub fn require(self, right: Right) -> Result<()> {
        if self.may(right) {
            return Ok(());
        }
        Err(Forbidden::Role { needed: right, role: self }.into())
    }

    /// Checks that this role may give `role` to a key or member, or take it away.
    pub fn require_over(self, role: Self) -> Result<()> {
        self.require(Right::Manage)?;
        match role {
            Self::Operator => Err(Error::invalid("role", "use owner, admin, approver or agent")),
            Self::Owner => self.require(Right::Own),
            Self::Admin | Self::Approver | Self::Agent => Ok(()),
        }
    }
}
