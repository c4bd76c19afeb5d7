//! The outbox: what happened, stored in the transaction that made it happen.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Role, Secret, ToolChanges,
    names::random_id,
    ports::{Clock, Expect, Index, Transaction},
    records::Record,
};

/// Something that people or other systems should hear of.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", content = "data", rename_all_fields = "camelCase")]
pub enum Event {
    /// A build ended well.
    #[serde(rename = "connector.ready")]
    ConnectorReady {
        /// The connector.
        connector: String,
        /// How many tools it has.
        tools: usize,
        /// How they differ from those of the build before.
        changes: Option<ToolChanges>,
    },
    /// A build failed.
    #[serde(rename = "connector.failed")]
    ConnectorFailed {
        /// The connector.
        connector: String,
        /// The cause.
        error: String,
    },
    /// A server changed its tools by itself.
    #[serde(rename = "connector.tools_changed")]
    ToolsChanged {
        /// The connector.
        connector: String,
        /// How they differ from the pinned ones.
        changes: ToolChanges,
    },
    /// A call waits for a person: to confirm it, or to answer its server's question.
    #[serde(rename = "call.held")]
    CallHeld {
        /// The call.
        call_id: Arc<str>,
        /// Its tool.
        tool: Arc<str>,
        /// Whose it is.
        user: Option<Arc<str>>,
        /// Where a member can decide it.
        url: String,
    },
    /// A person approved or denied a call.
    #[serde(rename = "call.decided")]
    CallDecided {
        /// The call.
        call_id: Arc<str>,
        /// Its tool.
        tool: Arc<str>,
        /// Whose it is.
        user: Option<Arc<str>>,
        /// The decision.
        approved: bool,
        /// Who made it.
        decided_by: Arc<str>,
    },
    /// 80% of the credits are used.
    #[serde(rename = "credits.low")]
    CreditsLow {
        /// Used in this period.
        used: u64,
        /// Left.
        remaining: u64,
    },
    /// No credits are left.
    #[serde(rename = "credits.empty")]
    CreditsEmpty {
        /// Used in this period.
        used: u64,
    },
    /// A member was sent a link to choose their first password. Only their email has the link.
    #[serde(rename = "member.invited")]
    MemberInvited {
        /// Their address.
        email: String,
        /// Their role.
        role: Role,
    },
    /// A member was sent a link to replace their password. Only their email has the link.
    #[serde(rename = "member.password_reset")]
    PasswordReset {
        /// Their address.
        email: String,
    },
}

/// An [`Event`] in the outbox.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Notice {
    /// Unique to it.
    pub id: String,
    /// When it happened.
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    /// What happened.
    #[serde(flatten)]
    pub event: Event,
}

/// A notice as it waits in the outbox.
#[derive(Serialize, Deserialize)]
pub struct Posted {
    /// The notice.
    pub notice: Notice,
    /// A member's one-time link. It is kept out of the notice, which webhooks and lists show.
    pub link: Option<Secret>,
    /// When to pass it on; none once that is done.
    pub due: Option<Timestamp>,
    expires: Timestamp,
}

impl Posted {
    /// The tag of notices that are about neither a call nor a member.
    pub const LISTED: &str = "general";

    /// Whether the workspace's list of notices shows it. The others are deleted once they are passed on.
    pub fn is_listed(&self) -> bool {
        self.index().tag.as_deref() == Some(Self::LISTED)
    }
}

impl Record for Posted {
    const KIND: &'static str = "notice";

    fn key(&self) -> String {
        self.notice.id.clone()
    }

    fn index(&self) -> Index {
        let (tag, user) = match &self.notice.event {
            Event::CallHeld { user, .. } | Event::CallDecided { user, .. } => {
                ("call", user.as_deref())
            }
            Event::MemberInvited { email, .. } | Event::PasswordReset { email } => {
                ("member", Some(email.as_str()))
            }
            _ => (Self::LISTED, None),
        };
        Index {
            created: self.notice.created_at,
            tag: Some(tag.into()),
            user: user.map(str::to_owned),
            due: self.due,
            expires: Some(self.expires),
        }
    }
}

/// Puts events in the outbox.
#[derive(Clone)]
pub struct Announcer {
    clock: Arc<dyn Clock>,
    retention: Duration,
}

impl Announcer {
    /// Its notices are kept for `retention`.
    pub fn new(clock: Arc<dyn Clock>, retention: Duration) -> Self {
        Self { clock, retention }
    }

    /// Adds `event` to the outbox if `transaction` commits.
    pub fn announce(&self, transaction: &mut Transaction, workspace: &str, event: Event) {
        let posted = self.posted(event, None, self.clock.now() + self.retention);
        transaction.put(workspace, &posted, Expect::Absent);
    }

    /// Like `announce`, with a link for the member's eyes alone, kept until it expires.
    pub fn announce_link(
        &self,
        transaction: &mut Transaction,
        workspace: &str,
        event: Event,
        link: Secret,
        expires: Timestamp,
    ) {
        transaction.put(workspace, &self.posted(event, Some(link), expires), Expect::Absent);
    }

    fn posted(&self, event: Event, link: Option<Secret>, expires: Timestamp) -> Posted {
        let now = self.clock.now();
        let notice = Notice { id: random_id("ntc_"), created_at: now, event };
        Posted { notice, link, due: Some(now), expires }
    }
}
