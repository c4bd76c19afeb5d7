//! A member's sessions.

use std::sync::Arc;

use connector_directory::{Caller, Directory, Member};
use connector_model::{
    Login, MemberSession, Result, Secret,
    error::{Invalid, Unauthenticated},
    limits::MEMBER_SESSION_TTL,
    ports::{Change, Expect, Transaction},
    records::Record,
};
use mcp_proto::Digest;

use crate::{
    attempts::{Attempt, Attempts},
    hasher::Hasher,
    token::{Purpose, Token, ValidToken},
};

/// Logging members in and out.
pub struct Sessions {
    directory: Directory,
    pub(crate) attempts: Attempts,
}

impl Sessions {
    pub(crate) fn new(directory: Directory) -> Self {
        Self { attempts: Attempts::new(directory.clone()), directory }
    }

    /// Checks a member's password and starts a session. No failure shows whether they exist.
    pub async fn log_in(&self, login: &Login, password: &Secret) -> Result<MemberSession> {
        let member = self.check_password(login, password).await?;
        let mut transaction = Transaction::default();
        let session = self.start(&mut transaction, login.workspace(), &member);
        self.directory.store().commit(transaction).await?;
        Ok(session)
    }

    /// Uses the token of an [entry link](crate::Members::entry_link) to start a session.
    pub async fn enter(&self, token: &str) -> Result<MemberSession> {
        let enter = || async {
            let valid = ValidToken::find(&self.directory, token, Purpose::Entry).await?;
            let ValidToken { workspace, member, token } =
                valid.ok_or(Unauthenticated::LinkSpent)?;
            let mut transaction = Transaction::default();
            let address = Token::address(workspace, &token.key());
            transaction.changes.push(Change::Delete(address, Expect::Revision(token.revision)));
            let session = self.start(&mut transaction, workspace, &member);
            self.directory.store().commit(transaction).await?;
            Ok(session)
        };
        self.directory.retrying(enter).await
    }

    /// Ends a session. Ending it again changes nothing.
    pub async fn log_out(&self, token: &str) -> Result<()> {
        if !Purpose::Session.is_of(token) {
            return Err(Invalid::NotASession.into());
        }
        if let Some(valid) = ValidToken::find(&self.directory, token, Purpose::Session).await? {
            let mut transaction = Transaction::default();
            transaction.delete::<Token>(valid.workspace, &valid.token.key());
            self.directory.store().commit(transaction).await?;
        }
        Ok(())
    }

    /// The member whose session this is. It accepts no key.
    pub async fn member(&self, token: &str) -> Result<Caller> {
        let valid = ValidToken::find(&self.directory, token, Purpose::Session).await?;
        let valid = valid.ok_or(Unauthenticated::SessionEnded)?;
        Ok(Caller::of_member(valid.workspace, &valid.member))
    }

    pub(crate) async fn check_password(
        &self,
        login: &Login,
        password: &Secret,
    ) -> Result<Arc<Member>> {
        let hasher = Hasher::join_queue()?;
        // A password that was changed on another replica must be the one that counts.
        self.directory.recheck().await?;
        let workspace = self.directory.get(login.workspace()).await?;
        let member = workspace.members_by_email.get(&login.address());
        // Comparing hashes leaks nothing of the token through timing.
        let hash = |token: &Secret| Digest::of([token.expose()]);
        let known_device = member.and_then(|member| device_token(member));
        let attempt = match (&known_device, &login.device_token) {
            (Some(known), Some(sent)) if hash(known) == hash(sent) => Attempt::LogInFromKnownDevice,
            _ => Attempt::LogIn,
        };
        self.attempts.count(attempt, login, &workspace).await?;
        let is_right = hasher.verify(password, member.and_then(|it| it.password.clone())).await?;
        Ok(member.filter(|_| is_right).cloned().ok_or(Unauthenticated::WrongPassword)?)
    }

    /// Adds a new session to `transaction`.
    pub(crate) fn start(
        &self,
        transaction: &mut Transaction,
        workspace: &str,
        member: &Member,
    ) -> MemberSession {
        let now = self.directory.now();
        let (token, secret) =
            Token::new(workspace, member, Purpose::Session, now, MEMBER_SESSION_TTL);
        transaction.put(workspace, &token, Expect::Absent);
        for attempt in [Attempt::LogIn, Attempt::LogInFromKnownDevice] {
            attempt.forget(transaction, workspace, &member.email);
        }
        MemberSession {
            token: secret,
            device_token: device_token(member),
            workspace: workspace.into(),
            email: member.email.clone(),
            role: member.role,
            expires_at: token.expires,
        }
    }
}

/// What a device keeps to show that it has logged in with the present password. The hash's salt is
/// secret, so this can be neither made from a guess nor used to test one.
fn device_token(member: &Member) -> Option<Secret> {
    let hash = member.password.as_ref()?.expose();
    Some(Digest::of(["known device", hash]).to_string().into())
}
