//! The outbox: what happened, stored in the transaction that made it happen.

use std::sync::Arc;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Page, Paging, Result, Right, Role, Secret, Service, ToolChanges, Workspace,
    names::random_id,
    ports::{Expect, Index, Transaction},
    records::Record,
};

/// The tag of notices that are not about a single call.
const GENERAL: &str = "general";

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

#[derive(Serialize, Deserialize)]
pub(crate) struct Posted {
    pub(crate) notice: Notice,
    /// A member's one-time link. It is kept out of the notice, which webhooks and lists show.
    pub(crate) link: Option<Secret>,
    /// When to pass it on; none once that is done.
    pub(crate) due: Option<Timestamp>,
    expires: Timestamp,
}

impl Posted {
    /// Whether [`Workspace::notices`] shows it. The others are deleted once they are passed on.
    pub(crate) fn is_listed(&self) -> bool {
        self.index().tag.as_deref() == Some(GENERAL)
    }

    fn new(event: Event, link: Option<Secret>, expires: Timestamp) -> Self {
        let now = Timestamp::now();
        let notice = Notice { id: random_id("ntc_"), created_at: now, event };
        Self { notice, link, due: Some(now), expires }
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
            _ => (GENERAL, None),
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

impl Service {
    /// Adds `event` to the outbox if `transaction` commits.
    pub(crate) fn announce(&self, transaction: &mut Transaction, workspace: &str, event: Event) {
        let posted = Posted::new(event, None, Timestamp::now() + self.config().retention);
        transaction.put(workspace, &posted, Expect::Absent);
    }

    /// Like `announce`, with a link for the member's eyes alone, kept until it expires.
    pub(crate) fn announce_link(
        &self,
        transaction: &mut Transaction,
        workspace: &str,
        event: Event,
        link: Secret,
        expires: Timestamp,
    ) {
        transaction.put(workspace, &Posted::new(event, Some(link), expires), Expect::Absent);
    }
}

impl Workspace {
    /// Notices of builds, changed tools and credits, newest first.
    pub async fn notices(&self, paging: &Paging) -> Result<Page<Notice>> {
        self.caller.require(Right::Observe)?;
        let general = Posted::tagged(self.name(), GENERAL);
        Ok(self
            .service
            .store()
            .page::<Posted>(&general, paging)
            .await?
            .map(|posted| posted.value.notice))
    }
}
