//! Who hears of each event.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Event, Right, access::Member, directory::Snapshot};

/// A type of event that webhooks carry.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum Topic {
    /// A build ended well.
    #[serde(rename = "connector.ready")]
    ConnectorReady,
    /// A build failed.
    #[serde(rename = "connector.failed")]
    ConnectorFailed,
    /// A server changed its tools by itself.
    #[serde(rename = "connector.tools_changed")]
    ToolsChanged,
    /// A call waits for a person.
    #[serde(rename = "call.held")]
    CallHeld,
    /// A person approved or denied a call.
    #[serde(rename = "call.decided")]
    CallDecided,
    /// 80% of the credits are used.
    #[serde(rename = "credits.low")]
    CreditsLow,
    /// No credits are left.
    #[serde(rename = "credits.empty")]
    CreditsEmpty,
}

impl Event {
    /// None for an event that no webhook may see, such as one that goes with a sign-in link.
    pub(super) fn topic(&self) -> Option<Topic> {
        match self {
            Self::ConnectorReady { .. } => Some(Topic::ConnectorReady),
            Self::ConnectorFailed { .. } => Some(Topic::ConnectorFailed),
            Self::ToolsChanged { .. } => Some(Topic::ToolsChanged),
            Self::CallHeld { .. } => Some(Topic::CallHeld),
            Self::CallDecided { .. } => Some(Topic::CallDecided),
            Self::CreditsLow { .. } => Some(Topic::CreditsLow),
            Self::CreditsEmpty { .. } => Some(Topic::CreditsEmpty),
            Self::MemberInvited { .. } | Self::PasswordReset { .. } => None,
        }
    }

    /// The addresses that are emailed, given the workspace as it is now.
    pub(super) fn readers<'a>(&self, workspace: &'a Snapshot) -> impl Iterator<Item = &'a str> {
        let (one, all) = match self {
            Self::MemberInvited { email, .. } | Self::PasswordReset { email } => {
                (workspace.members_by_email.get(email), None)
            }
            Self::CallHeld { .. } | Self::CallDecided { .. } => (None, None),
            _ => (None, Some(workspace.members.values())),
        };
        let members = one.into_iter().chain(all.into_iter().flatten());
        members.filter(|member| self.is_for(member, workspace)).map(|member| member.email.as_str())
    }

    /// Whether `address` is among the [readers](Self::readers).
    pub(super) fn has_reader(&self, address: &str, workspace: &Snapshot) -> bool {
        workspace.members_by_email.get(address).is_some_and(|member| self.is_for(member, workspace))
    }

    fn is_for(&self, member: &Member, workspace: &Snapshot) -> bool {
        let sends_email = workspace.settings.as_ref().is_some_and(|settings| settings.send_email);
        sends_email
            && match self {
                Self::ConnectorReady { .. } => true,
                Self::ConnectorFailed { .. }
                | Self::ToolsChanged { .. }
                | Self::CreditsLow { .. }
                | Self::CreditsEmpty { .. } => member.role.may(Right::Manage),
                Self::CallHeld { .. } | Self::CallDecided { .. } => false,
                Self::MemberInvited { email, .. } | Self::PasswordReset { email } => {
                    *email == member.email
                }
            }
    }

    /// The user whose call it is about.
    pub(super) fn user(&self) -> Option<&str> {
        match self {
            Self::CallHeld { user, .. } | Self::CallDecided { user, .. } => user.as_deref(),
            _ => None,
        }
    }
}
