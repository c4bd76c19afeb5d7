//! One-time links, by which members choose a password.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Account, Caller, Member, MemberSession, MemberView, Right,
    attempts::Attempt,
    pass::{Bearer, Pass, Purpose},
    password::Hasher,
    sessions::start_session,
};
use crate::{
    Error, Event, Result, Secret, Service, Workspace,
    error::Unauthenticated,
    limits::{INVITATION_TTL, RESET_TTL},
    ports::{Change, Expect, Transaction},
    records::Record,
};

/// A member and the link by which they choose a password.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Invitation {
    /// The member.
    #[serde(flatten)]
    pub member: MemberView,
    /// Works once, for whoever holds it. It is shown this once, and emailed if email is set up.
    pub link: Secret,
    /// When the link stops working.
    #[schemars(with = "String")]
    pub link_expires_at: Timestamp,
}

impl Workspace {
    /// Gives a member, named by id or address, a new link to choose a password with. Earlier links
    /// stop working; the present password works until the link is used.
    pub async fn renew_link(&self, member: &str) -> Result<Invitation> {
        self.caller.require(Right::Manage)?;
        self.directory
            .retrying(|| async {
                let mut edit = self.edit().await?;
                let member = edit.snapshot.member(member)?.clone();
                self.caller.role().require_over(member.role)?;
                edit.delete_tagged::<Pass>(&Purpose::Password.tag(&member.id));
                let invitation = self.service.invite(&mut edit.transaction, self.name(), &member);
                edit.commit(&self.caller, format!("made a password link for {}", member.id))
                    .await?;
                Ok(invitation)
            })
            .await
    }

    /// A link that signs a member in, once, with no password, and leads to `path`. It is for a
    /// process that embeds the service and has its user at hand, and no route offers it.
    pub async fn entry_link(&self, member: &str, path: &str) -> Result<Secret> {
        self.caller.require(Right::Operate)?;
        let latest = self.refreshed().await?;
        let member = latest.snapshot.member(member)?;
        let (pass, token) = Pass::new(self.name(), member, Purpose::Entry, RESET_TTL);
        self.store().put(self.name(), &pass, Expect::Absent).await?;
        let next: String = url::form_urlencoded::byte_serialize(path.as_bytes()).collect();
        let base = &self.service.config().public_url;
        Ok(format!("{base}/console/enter?token={}&next={next}", token.expose()).into())
    }
}

impl Service {
    /// Emails a member a link to choose a new password with. The answer is the same for an
    /// address that is no member's.
    pub async fn request_password_link(&self, account: &Account) -> Result<()> {
        let (workspace, email) = account.names();
        let hasher = Hasher::join_queue()?;
        self.count_attempt(Attempt::Reset, workspace, &email).await?;
        // Asking costs as much as a sign-in, which bounds how many addresses can be tried.
        hasher.verify(&Secret::from(""), None).await?;
        let (service, workspace) = (self.clone(), workspace.to_owned());
        // Apart from the request, whose duration would otherwise tell.
        self.0.tasks.spawn(async move {
            if let Err(error) = service.email_link(&workspace, &email).await {
                tracing::warn!(%error, "a password link could not be made");
            }
        });
        Ok(())
    }

    /// The workspace and the member that a link's token is for. This does not use the link up.
    pub async fn peek_link(&self, token: &str) -> Result<(String, MemberView)> {
        let bearer = self.link(token, Purpose::Password).await?;
        Ok((bearer.workspace.into(), super::members::view(&bearer.member)))
    }

    /// Uses a link's token to set a password. The member's links and sessions end, and one begins.
    pub async fn set_password(&self, token: &str, password: &Secret) -> Result<MemberSession> {
        let Bearer { workspace, member, .. } = self.link(token, Purpose::Password).await?;
        let hash = Hasher::join_queue()?.hash(password).await?;
        self.0
            .directory
            .retrying(|| async {
                self.link(token, Purpose::Password).await?;
                self.replace_password(workspace, &member, &hash).await
            })
            .await
    }

    /// Changes a member's password. Their links and sessions end, and a new session begins.
    pub async fn change_password(
        &self,
        account: &Account,
        current: &Secret,
        new: &Secret,
    ) -> Result<MemberSession> {
        let session = self.log_in(account, current).await?;
        let Bearer { workspace, member, .. } =
            self.link(session.token.expose(), Purpose::Session).await?;
        let hash = Hasher::join_queue()?.hash(new).await?;
        self.0.directory.retrying(|| self.replace_password(workspace, &member, &hash)).await
    }

    /// Uses the token of an [entry link](Workspace::entry_link) to start a session.
    pub async fn enter(&self, token: &str) -> Result<MemberSession> {
        self.0
            .directory
            .retrying(|| async {
                let Bearer { workspace, member, pass } = self.link(token, Purpose::Entry).await?;
                let mut transaction = Transaction::default();
                let address = Pass::address(workspace, &pass.key());
                transaction.changes.push(Change::Delete(address, Expect::Revision(pass.revision)));
                let session = start_session(&mut transaction, workspace, &member);
                self.store().commit(transaction).await?;
                Ok(session)
            })
            .await
    }

    /// Adds a link, and the notice that emails it, to `transaction`.
    pub(super) fn invite(
        &self,
        transaction: &mut Transaction,
        workspace: &str,
        member: &Member,
    ) -> Invitation {
        let email = member.email.clone();
        let (event, life) = match member.password {
            None => (Event::MemberInvited { email, role: member.role }, INVITATION_TTL),
            Some(_) => (Event::PasswordReset { email }, RESET_TTL),
        };
        let (pass, token) = Pass::new(workspace, member, Purpose::Password, life);
        let base = &self.config().public_url;
        let link = Secret::from(format!("{base}/console/password?token={}", token.expose()));
        transaction.put(workspace, &pass, Expect::Absent);
        self.0.announcer.announce_link(transaction, workspace, event, link.clone(), pass.expires);
        Invitation { member: super::members::view(member), link, link_expires_at: pass.expires }
    }

    async fn email_link(&self, workspace: &str, email: &str) -> Result<()> {
        if let Some(member) = self.member_at(workspace, email).await? {
            let mut transaction = Transaction::default();
            self.invite(&mut transaction, workspace, &member);
            self.store().commit(transaction).await?;
        }
        Ok(())
    }

    async fn link<'a>(&self, token: &'a str, purpose: Purpose) -> Result<Bearer<'a>> {
        self.bearer(token, purpose).await?.ok_or_else(spent)
    }

    /// Fails if the password has changed since `seen` was read, which makes a link work once.
    async fn replace_password(
        &self,
        workspace: &str,
        seen: &Member,
        hash: &Secret,
    ) -> Result<MemberSession> {
        let mut edit = self.0.directory.edit(workspace).await?;
        let now = edit.snapshot.members.get(&seen.id).filter(|now| now.epoch == seen.epoch);
        let mut member = Member::clone(now.ok_or_else(spent)?);
        member.password = Some(hash.clone());
        member.epoch += 1;
        edit.put(&member);
        let session = start_session(&mut edit.transaction, workspace, &member);
        let by = Caller::of_member(workspace, &member);
        edit.commit(&by, format!("set the password of {}", member.id)).await?;
        Ok(session)
    }
}

fn spent() -> Error {
    Unauthenticated::LinkSpent.into()
}
