//! The people of a workspace.

use jiff::Timestamp;
use mcp_proto::Digest;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Invitation, Member, Right, Role};
use crate::{
    Error, Page, Paging, Result, Secret, Workspace,
    error::Conflict,
    limits::MAX_MEMBERS,
    names::{quote, random_id},
};

/// Someone to add.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewMember {
    /// Their address, which is also their user name.
    pub email: String,
    /// Their role.
    pub role: Role,
}

/// A member.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MemberView {
    /// Names them in routes, as their address also does.
    pub id: String,
    /// Their address.
    pub email: String,
    /// Their role.
    pub role: Role,
    /// Whether they have chosen a password yet.
    pub has_password: bool,
    /// When they were added.
    #[schemars(with = "String")]
    pub created_at: Timestamp,
}

/// What a device keeps to show that it has signed in with the present password. The hash's salt is
/// secret, so this can be neither made from a guess nor used to test one.
pub(super) fn device_token(member: &Member) -> Option<Secret> {
    let hash = member.password.as_ref()?.expose();
    Some(Digest::of(["known device", hash]).to_string().into())
}

pub(super) fn knows_device(member: &Member, token: &Secret) -> bool {
    // Comparing hashes leaks nothing of the token through timing.
    let hash = |token: &Secret| Digest::of([token.expose()]);
    device_token(member).is_some_and(|known| hash(&known) == hash(token))
}

pub(super) fn view(member: &Member) -> MemberView {
    let Member { id, email, role, password, created, .. } = member.clone();
    MemberView { id, email, role, has_password: password.is_some(), created_at: created }
}

fn normalise_email(email: &str) -> Result<String> {
    let email = email.trim().to_ascii_lowercase();
    let plain = |part: &str| {
        !part.is_empty()
            && part.chars().all(|c| c.is_alphanumeric() || "!#$%&'*+/=?^_{}~.-".contains(c))
    };
    match email.split_once('@') {
        Some((local, domain)) if plain(local) && plain(domain) && email.len() <= 254 => Ok(email),
        _ => Err(Error::invalid("email", format!("{} is not an email address", quote(&email)))),
    }
}

impl Workspace {
    /// Adds a member, who chooses a password through the link in the answer.
    pub async fn add_member(&self, NewMember { email, role }: NewMember) -> Result<Invitation> {
        self.caller.role().require_over(role)?;
        let email = normalise_email(&email)?;
        let member = Member {
            id: random_id("mem_"),
            email,
            role,
            password: None,
            epoch: 0,
            created: Timestamp::now(),
        };
        self.directory
            .retrying(|| async {
                let mut edit = self.edit().await?;
                if edit.snapshot.member(&member.email).is_ok() {
                    return Err(Conflict::MemberExists { email: member.email.clone() }.into());
                }
                if edit.snapshot.members.size() >= MAX_MEMBERS {
                    return Err(Error::limit(MAX_MEMBERS, "members"));
                }
                edit.put(&member);
                let invitation = self.service.invite(&mut edit.transaction, self.name(), &member);
                let what = format!("added {} as {}", member.id, role.as_str());
                edit.commit(&self.caller, what).await?;
                Ok(invitation)
            })
            .await
    }

    /// The members, by address.
    pub fn members(&self, paging: &Paging) -> Result<Page<MemberView>> {
        self.caller.require(Right::Manage)?;
        let members =
            Page::by_name(self.snapshot.members.values(), paging, |member| &member.email)?;
        Ok(members.map(|member| view(member)))
    }

    /// Gives a member, named by id or address, another role.
    pub async fn set_member_role(&self, member: &str, role: Role) -> Result<MemberView> {
        self.caller.role().require_over(role)?;
        Ok(view(&self.change_member(member, Some(role)).await?))
    }

    /// Removes a member, named by id or address. What they approved and has not run is held again.
    pub async fn remove_member(&self, member: &str) -> Result<()> {
        self.caller.require(Right::Manage)?;
        self.change_member(member, None).await.map(drop)
    }

    async fn change_member(&self, member: &str, role: Option<Role>) -> Result<Member> {
        self.directory
            .retrying(|| async {
                let mut edit = self.edit().await?;
                let mut member = Member::clone(edit.snapshot.member(member)?);
                self.caller.role().require_over(member.role)?;
                let what = if let Some(role) = role {
                    member.role = role;
                    edit.put(&member);
                    format!("made {} {}", member.id, role.as_str())
                } else {
                    edit.delete::<Member>(&member.id);
                    format!("removed {}", member.id)
                };
                edit.commit(&self.caller, what).await?;
                Ok(member)
            })
            .await
    }
}
