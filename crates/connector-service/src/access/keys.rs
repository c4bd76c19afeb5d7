//! API keys. A key names its scope, so checking one reads one snapshot and no database.

use std::collections::BTreeMap;

use jiff::Timestamp;
use mcp_proto::{Attribute, Digest};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Bearer, Caller, Key, Right, Role};
use crate::{
    Error, Page, Paging, Result, Service, Workspace,
    error::Unauthenticated,
    limits::MAX_KEYS,
    names::{check_label, is_workspace_name, quote, random_id},
    records::{ROOT, Record, encode},
};

const PREFIX: &str = "mcpc_";
const MAX_ATTRIBUTE_BYTES: usize = 8 << 10;

/// A key to issue.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewKey {
    /// What it is for. The ledger shows this.
    pub name: String,
    /// Its role.
    pub role: Role,
    /// The user that it stands for.
    #[serde(default)]
    pub user: Option<String>,
    /// That user's attributes, for expressions.
    #[serde(default)]
    pub attributes: BTreeMap<String, Attribute>,
    /// Whether it may name the user of each request in `eve-forwarded-principal`.
    #[serde(default)]
    pub forwarder: bool,
}

impl NewKey {
    /// A key that stands for no user.
    pub fn new(name: impl Into<String>, role: Role) -> Self {
        Self { name: name.into(), role, user: None, attributes: BTreeMap::new(), forwarder: false }
    }

    fn check(&self) -> Result<()> {
        check_label("name", &self.name)?;
        match &self.user {
            Some(user) => check_label("user", user)?,
            None if self.attributes.is_empty() => {}
            None => return Err(Error::invalid("attributes", "they need a user")),
        }
        if encode(&self.attributes).len() > MAX_ATTRIBUTE_BYTES {
            return Err(Error::invalid("attributes", format!("over {MAX_ATTRIBUTE_BYTES} bytes")));
        }
        Ok(())
    }
}

/// A key, without its secret.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KeyView {
    /// What it is revoked by.
    pub id: String,
    /// What it is for.
    pub name: String,
    /// Its role.
    pub role: Role,
    /// The user that it stands for.
    pub user: Option<String>,
    /// Whether it may name the user of each request.
    pub forwarder: bool,
    /// When it was issued.
    #[schemars(with = "String")]
    pub created_at: Timestamp,
}

/// A new key.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct IssuedKey {
    /// The secret. It is shown this once.
    pub key: crate::Secret,
    /// The rest.
    #[serde(flatten)]
    pub view: KeyView,
}

fn view(key: &Key) -> KeyView {
    KeyView {
        id: key.id.clone(),
        name: key.name.clone(),
        role: key.role,
        user: key.user.clone(),
        forwarder: key.forwarder,
        created_at: key.created,
    }
}

impl Workspace {
    /// Issues a key for this workspace.
    pub async fn create_key(&self, new: NewKey) -> Result<IssuedKey> {
        self.service.issue_key(&self.caller, self.name(), new).await
    }

    /// This workspace's keys.
    pub async fn keys(&self, paging: &Paging) -> Result<Page<KeyView>> {
        self.caller.require(Right::Manage)?;
        self.service.keys_of(self.name(), paging).await
    }

    /// Revokes one of this workspace's keys.
    pub async fn revoke_key(&self, id: &str) -> Result<()> {
        self.caller.require(Right::Manage)?;
        self.service.remove_key(&self.caller, self.name(), id).await
    }
}

impl Service {
    /// Issues a key that holds in every workspace.
    pub async fn create_key(&self, caller: &Caller, new: NewKey) -> Result<IssuedKey> {
        caller.require(Right::Operate)?;
        self.issue_key(caller, ROOT, new).await
    }

    /// The keys that hold in every workspace.
    pub async fn keys(&self, caller: &Caller, paging: &Paging) -> Result<Page<KeyView>> {
        caller.require(Right::Operate)?;
        self.keys_of(ROOT, paging).await
    }

    /// Revokes a key that holds in every workspace.
    pub async fn revoke_key(&self, caller: &Caller, id: &str) -> Result<()> {
        caller.require(Right::Operate)?;
        self.remove_key(caller, ROOT, id).await
    }

    pub(super) async fn find_key(&self, text: &str, hash: &Digest) -> Result<Bearer> {
        let unknown = || Error::from(Unauthenticated::UnknownKey);
        let scope = match text.strip_prefix(PREFIX).and_then(|rest| rest.rsplit_once('_')) {
            Some(("", _)) => ROOT,
            Some((workspace, _)) if is_workspace_name(workspace) => workspace,
            _ => return Err(unknown()),
        };
        self.0
            .directory
            .find(scope, |snapshot| snapshot.keys.get(hash).cloned())
            .await?
            .ok_or_else(unknown)
    }

    async fn issue_key(&self, caller: &Caller, scope: &str, new: NewKey) -> Result<IssuedKey> {
        caller.role().require_over(new.role)?;
        new.check()?;
        let workspace = if scope == ROOT { "" } else { scope };
        let secret = format!("{PREFIX}{workspace}_{}", hex::encode(rand::random::<[u8; 24]>()));
        let NewKey { name, role, user, attributes, forwarder } = new;
        let (id, hash, created) = (random_id("key_"), Digest::of([&secret]), Timestamp::now());
        let key = Key {
            id,
            hash,
            name,
            role,
            user,
            attributes,
            forwarder,
            created,
            issuers: Default::default(),
        };
        self.0
            .directory
            .retrying(|| async {
                let mut edit = self.0.directory.edit(scope).await?;
                if edit.snapshot.keys_by_id.size() >= MAX_KEYS {
                    return Err(Error::limit(
                        MAX_KEYS,
                        "keys; use a forwarder's key for many users",
                    ));
                }
                edit.put(&key);
                edit.commit(
                    caller,
                    format!("issued the {} key {}", role.as_str(), quote(&key.name)),
                )
                .await
            })
            .await?;
        Ok(IssuedKey { key: secret.into(), view: view(&key) })
    }

    async fn keys_of(&self, scope: &str, paging: &Paging) -> Result<Page<KeyView>> {
        Ok(self.store().page::<Key>(&Key::all(scope), paging).await?.map(|key| view(&key)))
    }

    async fn remove_key(&self, caller: &Caller, scope: &str, id: &str) -> Result<()> {
        self.0
            .directory
            .retrying(|| async {
                let mut edit = self.0.directory.edit(scope).await?;
                let key = edit.snapshot.keys_by_id.get(id).cloned();
                let key = key.ok_or_else(|| Error::missing("key", id))?;
                caller.role().require_over(key.role)?;
                edit.delete::<Key>(id);
                edit.commit(caller, format!("revoked the key {}", quote(&key.name))).await
            })
            .await
    }
}
