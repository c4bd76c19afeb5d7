//! A member's sessions.

use std::sync::Arc;

use jiff::Timestamp;
use mcp_proto::Digest;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Caller, Member, Role,
    attempts::Attempt,
    pass::{Pass, Purpose},
    password::Hasher,
};
use crate::{
    Error, Result, Secret, Service,
    error::Invalid,
    error::Unauthenticated,
    limits::MEMBER_SESSION_TTL,
    names::is_workspace_name,
    ports::{Expect, Transaction},
};

/// The workspace that the first start makes, and that people sign in to unless they name another.
pub const DEFAULT_WORKSPACE: &str = "default";

/// Whom a person claims to be.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Account {
    /// Their address.
    pub email: String,
    /// Their workspace. The default is `default`.
    #[serde(default)]
    pub workspace: Option<String>,
    /// The [`MemberSession::device_token`] of an earlier sign-in.
    #[serde(default)]
    pub device_token: Option<Secret>,
}

impl Account {
    /// The workspace and the address, as they are stored.
    pub(super) fn names(&self) -> (&str, String) {
        let workspace = self.workspace.as_deref().map(str::trim).filter(|name| !name.is_empty());
        (workspace.unwrap_or(DEFAULT_WORKSPACE), self.email.trim().to_ascii_lowercase())
    }
}

/// A member who has signed in.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MemberSession {
    /// Works wherever a key does, until it expires, the member signs out or the password changes.
    pub token: Secret,
    /// Opens nothing. Later sign-ins that send it are counted apart from strangers' failed ones.
    pub device_token: Option<Secret>,
    /// Their workspace.
    pub workspace: String,
    /// Their address.
    pub email: String,
    /// Their role.
    pub role: Role,
    /// When the token stops working.
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
}

impl Service {
    /// Checks a member's password and starts a session. No failure shows whether they exist.
    pub async fn log_in(&self, account: &Account, password: &Secret) -> Result<MemberSession> {
        let (workspace, email) = account.names();
        let hasher = Hasher::join_queue()?;
        let member = self.member_at(workspace, &email).await?;
        let attempt = match (&member, &account.device_token) {
            (Some(member), Some(token)) if super::members::knows_device(member, token) => {
                Attempt::KnownSignIn
            }
            _ => Attempt::SignIn,
        };
        self.count_attempt(attempt, workspace, &email).await?;
        let hash = member.as_ref().and_then(|member| member.password.clone());
        let is_right = hasher.verify(password, hash).await?;
        let wrong = || Error::from(Unauthenticated::WrongPassword);
        let member = member.filter(|_| is_right).ok_or_else(wrong)?;
        let mut transaction = Transaction::default();
        let session = start_session(&mut transaction, workspace, &member);
        self.store().commit(transaction).await?;
        Ok(session)
    }

    /// Ends a session. Ending it again changes nothing.
    pub async fn log_out(&self, token: &str) -> Result<()> {
        if !is_session_token(token) {
            return Err(Invalid::NotASession.into());
        }
        if let Some(bearer) = self.bearer(token, Purpose::Session).await? {
            let mut transaction = Transaction::default();
            transaction.delete::<Pass>(bearer.workspace, &Digest::of([token]).to_string());
            self.store().commit(transaction).await?;
        }
        Ok(())
    }

    /// The member whose session this is. Unlike [`Service::authenticate`], it accepts no key.
    pub async fn member_of_session(&self, token: &str) -> Result<Caller> {
        let ended = || Error::from(Unauthenticated::SessionEnded);
        let bearer = self.bearer(token, Purpose::Session).await?.ok_or_else(ended)?;
        Ok(Caller::of_member(bearer.workspace, &bearer.member))
    }

    pub(super) async fn member_at(
        &self,
        workspace: &str,
        email: &str,
    ) -> Result<Option<Arc<Member>>> {
        if !is_workspace_name(workspace) {
            return Ok(None);
        }
        self.0.directory.verify().await?;
        let snapshot = self.0.directory.get(workspace).await?;
        Ok(snapshot.members_by_email.get(email).cloned())
    }
}

pub(super) fn is_session_token(token: &str) -> bool {
    token.starts_with(Purpose::Session.prefix())
}

pub(super) fn start_session(
    transaction: &mut Transaction,
    workspace: &str,
    member: &Member,
) -> MemberSession {
    let (pass, token) = Pass::new(workspace, member, Purpose::Session, MEMBER_SESSION_TTL);
    transaction.put(workspace, &pass, Expect::Absent);
    for attempt in [Attempt::SignIn, Attempt::KnownSignIn] {
        attempt.forget(transaction, workspace, &member.email);
    }
    MemberSession {
        token,
        device_token: super::members::device_token(member),
        workspace: workspace.into(),
        email: member.email.clone(),
        role: member.role,
        expires_at: pass.expires,
    }
}
