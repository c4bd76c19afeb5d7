//! An authenticated caller.

use std::{collections::BTreeMap, sync::Arc};

use mcp_proto::{Attribute, Digest, FORWARDED_PRINCIPAL_HEADER, Forwarded, Principal, prefetch};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;
use write_gate::Session;

use super::{Key, Member, Right, Role, sessions::is_session_token};
use crate::{
    Error, Result, Service,
    directory::Snapshot,
    names::check_label,
    ports::Version,
    records::{ROOT, encode},
};

/// What a caller has proved to be.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Actor {
    Operator,
    Key(Digest),
    Member(String),
}

/// A key, a signed-in member or the operator, and the user that it acts for.
#[derive(Debug, Clone)]
pub struct Caller(Arc<Identity>);

/// Callers are equal if they are the same key or member, acting for the same user.
impl PartialEq for Caller {
    fn eq(&self, other: &Self) -> bool {
        (&self.0.actor, &self.0.user) == (&other.0.actor, &other.0.user)
    }
}

impl Eq for Caller {}

impl std::hash::Hash for Caller {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (&self.0.actor, &self.0.user).hash(state);
    }
}

/// A [`Caller`] as it is stored with a call. It is not a proof of anything until it is checked.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Identity {
    actor: Actor,
    label: Arc<str>,
    role: Role,
    /// None if it holds in every workspace.
    home: Option<SmolStr>,
    user: Option<Arc<str>>,
    /// Whether a forwarder named the user.
    named: bool,
    /// The principals, with no session id.
    session: Arc<Session>,
}

impl Caller {
    /// The operator, for the process that embeds the service.
    pub fn operator() -> Self {
        Self::new(Actor::Operator, "operator".into(), Role::Operator, ROOT, None)
    }

    /// The service itself, in background work.
    pub(crate) fn system() -> Self {
        Self::new(Actor::Operator, "system".into(), Role::Operator, ROOT, None)
    }

    pub(super) fn of_key(scope: &str, key: &Key) -> Self {
        let user = key.user.as_ref().map(|user| principal(user, "api-key", key.attributes.clone()));
        Self::new(Actor::Key(key.hash), format!("key:{}", key.name), key.role, scope, user)
    }

    pub(crate) fn of_member(workspace: &str, member: &Member) -> Self {
        let user = principal(&member.email, "password", BTreeMap::new());
        let label = format!("member:{}", member.email);
        Self::new(Actor::Member(member.id.clone()), label, member.role, workspace, Some(user))
    }

    fn new(actor: Actor, label: String, role: Role, scope: &str, user: Option<Principal>) -> Self {
        Self(Arc::new(Identity {
            actor,
            label: label.into(),
            role,
            home: (scope != ROOT).then(|| scope.into()),
            user: user.as_ref().map(user_id),
            named: false,
            session: Arc::new(Session { current: user, ..Session::default() }),
        }))
    }

    fn forwarding(&self, Forwarded { current, initiator }: Forwarded) -> Result<Self> {
        let user = user_id(&current);
        check_label("the forwarded principal's id", &user)?;
        let session = Arc::new(Session { id: None, current: Some(current), initiator });
        let key = Identity::clone(&self.0);
        Ok(Self(Arc::new(Identity { user: Some(user), named: true, session, ..key })))
    }

    pub(super) fn prefetch(&self) {
        prefetch(&self.0);
        prefetch(&self.0.session);
        prefetch(&self.0.label);
        self.0.user.iter().for_each(prefetch);
    }

    /// Its role.
    pub fn role(&self) -> Role {
        self.0.role
    }

    /// Its name in the ledger, such as `key:ci` or `member:ann@example.com`.
    pub fn label(&self) -> &Arc<str> {
        &self.0.label
    }

    /// The workspace that it belongs to; none if it holds in all.
    pub fn workspace(&self) -> Option<&str> {
        self.0.home.as_deref()
    }

    /// The user that it acts for: the principal's id, after its issuer and type if it has them.
    pub fn user(&self) -> Option<&Arc<str>> {
        self.0.user.as_ref()
    }

    /// Fails unless its role has `right`.
    pub fn require(&self, right: Right) -> Result<()> {
        self.0.role.require(right)
    }

    /// The user whose data alone it may observe or decide, if a forwarder named one.
    pub(crate) fn confined_to(&self) -> Option<&Arc<str>> {
        self.user().filter(|_| self.0.named)
    }

    /// The person behind it, as well as that is known.
    pub(crate) fn person(&self) -> &Arc<str> {
        self.user().unwrap_or(self.label())
    }

    pub(crate) fn session(&self, id: Option<String>) -> Arc<Session> {
        match id {
            None => self.0.session.clone(),
            id => Arc::new(Session { id, ..Session::clone(&self.0.session) }),
        }
    }

    /// Equal for the same key or member acting for the same user.
    pub(crate) fn digest(&self) -> Digest {
        Digest::of([encode(&(&self.0.actor, &self.0.user))])
    }

    pub(crate) fn is_member(&self) -> bool {
        matches!(self.0.actor, Actor::Member(_))
    }

    /// Equal for the same key or member, whoever it acts for.
    pub(crate) fn actor_digest(&self) -> Digest {
        match &self.0.actor {
            Actor::Key(hash) => *hash,
            other => Digest::of([encode(other)]),
        }
    }

    pub(crate) fn shares_key_with(&self, other: &Self) -> bool {
        matches!(self.0.actor, Actor::Key(_)) && self.0.actor == other.0.actor
    }

    /// Whether no change of settings can take its rights away.
    pub(crate) fn is_irrevocable(&self) -> bool {
        self.0.actor == Actor::Operator
    }

    /// The error for a caller that has lost its rights.
    pub(crate) fn revoked(&self) -> Error {
        Error::Unauthenticated(format!("{} has been revoked", self.label()))
    }

    pub(crate) fn exists_in(&self, snapshot: &Snapshot) -> bool {
        match &self.0.actor {
            Actor::Operator => true,
            Actor::Key(hash) => snapshot.keys.get(hash).is_some(),
            Actor::Member(id) => {
                snapshot.members.get(id).is_some_and(|now| now.role == self.0.role)
            }
        }
    }
}

/// Stores callers. Kept off the public type, so that no request body can turn into a [`Caller`].
#[derive(Debug, Clone)]
pub(crate) struct StoredCaller(pub(crate) Caller);

impl Serialize for StoredCaller {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.0.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for StoredCaller {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Identity::deserialize(deserializer).map(|identity| Self(Caller(Arc::new(identity))))
    }
}

fn principal(id: &str, authenticator: &str, attributes: BTreeMap<String, Attribute>) -> Principal {
    Principal {
        principal_id: id.into(),
        principal_type: "user".into(),
        authenticator: authenticator.into(),
        attributes,
        issuer: None,
        subject: None,
    }
}

/// Two issuers' `alice` are two people, and a service called `alice` is a third party. A plain id,
/// such as `auth0|7` or `CORP\ann`, stays as it is: admins name the user by it.
fn user_id(principal: &Principal) -> Arc<str> {
    let escape = |part: &str| part.replace('\\', r"\\").replace('|', r"\|");
    let id = &principal.principal_id;
    let issuer = escape(principal.issuer.as_deref().unwrap_or_default());
    match principal.principal_type.as_str() {
        "user" if issuer.is_empty() && !id.contains("||") => id.as_str().into(),
        "user" => format!("{issuer}||{}", escape(id)).into(),
        other => format!("{}||{issuer}||{}", escape(other), escape(id)).into(),
    }
}

impl Service {
    /// Checks a key or a session token, and the value of the `eve-forwarded-principal` header
    /// if one came with it.
    pub async fn authenticate(&self, key: &str, forwarded: Option<&[u8]>) -> Result<Caller> {
        let hash = Digest::of([key]);
        let (caller, forwarder) = if self.0.operator_key == Some(hash) {
            (Caller::operator(), false)
        } else if is_session_token(key) {
            (Box::pin(self.member_of_session(key)).await?, false)
        } else {
            let bearer = self.find_key(key, &hash).await?;
            (bearer.caller, bearer.is_forwarder)
        };
        match forwarded {
            None => Ok(caller),
            Some(_) if !forwarder => Err(Error::Forbidden(format!(
                "only a trusted forwarder's key may send {FORWARDED_PRINCIPAL_HEADER}"
            ))),
            Some(header) => caller.forwarding(
                Forwarded::decode(header).map_err(|error| Error::Invalid(error.to_string()))?,
            ),
        }
    }

    /// The scope and version at which `caller` still has its rights; none if it has lost them.
    pub(crate) async fn standing(&self, caller: &Caller) -> Result<Option<(Arc<str>, Version)>> {
        let (directory, scope) = (&self.0.directory, caller.workspace().unwrap_or(ROOT));
        let (mut slot, mut snapshot) = directory.get(scope).await?;
        if !caller.exists_in(&snapshot) {
            // Another replica may have given it those rights a moment ago.
            Box::pin(directory.verify()).await?;
            (slot, snapshot) = directory.get(scope).await?;
        }
        Ok(caller.exists_in(&snapshot).then(|| (slot.scope.clone(), snapshot.version)))
    }
}
