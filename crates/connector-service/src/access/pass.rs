//! Tokens that stand for a member: links and sessions. Only their hashes are stored.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use mcp_proto::Digest;
use serde::{Deserialize, Serialize};

use super::Member;
use crate::{
    Result, Secret, Service,
    names::is_workspace_name,
    ports::Index,
    records::{Record, Stored},
};

/// What a token lets its bearer do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Purpose {
    /// Choose a password, once.
    Password,
    /// Start a session, once.
    Entry,
    /// Act as the member.
    Session,
}

impl Purpose {
    pub(super) fn prefix(self) -> &'static str {
        match self {
            Self::Password => "mcpl_",
            Self::Entry => "mcpe_",
            Self::Session => "mcps_",
        }
    }

    /// Groups one member's passes of this purpose.
    pub(super) fn tag(self, member: &str) -> String {
        [self.prefix(), member].concat()
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Pass {
    hash: Digest,
    purpose: Purpose,
    member: String,
    email: String,
    /// See [`Member::epoch`].
    epoch: u64,
    created: Timestamp,
    pub(super) expires: Timestamp,
}

impl Record for Pass {
    const KIND: &'static str = "pass";

    fn key(&self) -> String {
        self.hash.to_string()
    }

    fn index(&self) -> Index {
        Index {
            created: self.created,
            tag: Some(self.purpose.tag(&self.member)),
            user: Some(self.email.clone()),
            due: None,
            expires: Some(self.expires),
        }
    }
}

impl Pass {
    /// A pass to store, and its token.
    pub(super) fn new(
        workspace: &str,
        member: &Member,
        purpose: Purpose,
        life: Duration,
    ) -> (Self, Secret) {
        let random = hex::encode(rand::random::<[u8; 24]>());
        let token = format!("{}{workspace}_{random}", purpose.prefix());
        let created = Timestamp::now();
        let pass = Self {
            hash: Digest::of([&token]),
            purpose,
            member: member.id.clone(),
            email: member.email.clone(),
            epoch: member.epoch,
            created,
            expires: created + life,
        };
        (pass, token.into())
    }
}

/// A token that is good, and whose it is.
pub(super) struct Bearer<'a> {
    pub(super) workspace: &'a str,
    pub(super) member: Arc<Member>,
    pub(super) pass: Stored<Pass>,
}

impl Service {
    /// None if the token is unknown, used, expired, or older than its member's password.
    pub(super) async fn bearer<'a>(
        &self,
        token: &'a str,
        purpose: Purpose,
    ) -> Result<Option<Bearer<'a>>> {
        let named = token.strip_prefix(purpose.prefix()).and_then(|rest| rest.rsplit_once('_'));
        let Some((workspace, _)) = named.filter(|(name, _)| is_workspace_name(name)) else {
            return Ok(None);
        };
        let pass = self.store().load::<Pass>(workspace, &Digest::of([token]).to_string()).await?;
        let Some(pass) = pass.filter(|pass| pass.expires > Timestamp::now()) else {
            return Ok(None);
        };
        let holder = || async {
            let snapshot = self.0.directory.get(workspace).await?;
            let member = snapshot.members.get(&pass.member);
            Result::<_>::Ok(member.filter(|member| member.epoch == pass.epoch).cloned())
        };
        let mut member = holder().await?;
        if member.is_none() {
            // Another replica may have changed the member a moment ago.
            self.0.directory.verify().await?;
            member = holder().await?;
        }
        Ok(member.map(|member| Bearer { workspace, member, pass }))
    }
}
