//! One scope's settings at one version.

use std::{any::Any, sync::Arc};

use connector_model::{
    Error, Result,
    ports::{Address, Row, Version},
    records::{Record, Stored},
};
use dyn_clone::DynClone;
use mcp_proto::Digest;
use rpds::{HashTrieMapSync, HashTrieSetSync};

use crate::{BarredKey, Bearer, Caller, Key, Member, Settings};

/// Settings that belong to another crate, such as connectors. They load and change together with
/// the rest of a [`Snapshot`], so that a call sees all of them at one version.
pub trait Section: Any + DynClone + Send + Sync {
    /// The kind of record that it is made from.
    fn kind(&self) -> &'static str;

    /// Takes in a new or changed record. What `earlier` has compiled or connected can be kept.
    fn put(&mut self, row: &Row, earlier: &Snapshot) -> Result<()>;

    /// Forgets a deleted record.
    fn remove(&mut self, key: &str);

    /// Whether it holds something that eviction would destroy, such as a running process.
    fn is_busy(&self) -> bool {
        false
    }
}

dyn_clone::clone_trait_object!(Section);

/// A scope's settings at one version. Each edit copies it, and the copies share their keys and
/// members, of which there can be thousands.
#[derive(Default, Clone)]
pub struct Snapshot {
    /// The version.
    pub version: Version,
    /// None for the operator's scope, and for a workspace that does not exist.
    pub settings: Option<Arc<Settings>>,
    /// By the hash of their secrets.
    pub keys: HashTrieMapSync<Digest, Bearer>,
    /// The same keys by id.
    pub keys_by_id: HashTrieMapSync<String, Arc<Key>>,
    /// By id.
    pub members: HashTrieMapSync<String, Arc<Member>>,
    /// The same members by address.
    pub members_by_email: HashTrieMapSync<String, Arc<Member>>,
    /// See [`BarredKey`].
    pub(crate) barred_keys: HashTrieSetSync<Digest>,
    sections: Vec<Box<dyn Section>>,
}

impl Snapshot {
    pub(crate) fn empty(sections: Vec<Box<dyn Section>>) -> Self {
        Self { sections, ..Self::default() }
    }

    /// The section of type `S`.
    ///
    /// # Panics
    ///
    /// If the directory was made without one.
    pub fn section<S: Section>(&self) -> &S {
        let found =
            self.sections.iter().find_map(|section| (&**section as &dyn Any).downcast_ref());
        found.expect("the directory was made with this section")
    }

    /// A member, by id or by address.
    pub fn member(&self, id_or_email: &str) -> Result<&Arc<Member>> {
        let by_email = || self.members_by_email.get(&id_or_email.to_ascii_lowercase());
        let member = self.members.get(id_or_email).or_else(by_email);
        member.ok_or_else(|| Error::missing("member", id_or_email))
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.sections.iter().any(|section| section.is_busy())
    }

    /// The kinds of record that it is made from.
    pub(crate) fn kinds(&self) -> Vec<&'static str> {
        let others = self.sections.iter().map(|section| section.kind());
        [Settings::KIND, Key::KIND, Member::KIND, BarredKey::KIND]
            .into_iter()
            .chain(others)
            .collect()
    }

    /// Takes a row in, if it is of one of those kinds.
    pub(crate) fn put(&mut self, row: &Row, earlier: &Self) -> Result<()> {
        let Address { scope, kind, key } = &row.address;
        match kind.as_str() {
            Settings::KIND => self.settings = Some(Arc::new(Stored::decode(row)?.value)),
            Key::KIND => {
                let record = Arc::new(Stored::<Key>::decode(row)?.value);
                let caller = Caller::of_key(scope, &record);
                self.keys.insert_mut(record.hash, Bearer { caller, key: record.clone() });
                self.keys_by_id.insert_mut(key.clone(), record);
            }
            Member::KIND => {
                let member = Arc::new(Stored::<Member>::decode(row)?.value);
                self.members_by_email.insert_mut(member.email.clone(), member.clone());
                self.members.insert_mut(key.clone(), member);
            }
            BarredKey::KIND => self.barred_keys.insert_mut(Stored::<BarredKey>::decode(row)?.hash),
            kind => self.section_of(kind).map_or(Ok(()), |section| section.put(row, earlier))?,
        }
        Ok(())
    }

    pub(crate) fn remove(&mut self, Address { kind, key, .. }: &Address) {
        match kind.as_str() {
            Key::KIND => {
                if let Some(record) = self.keys_by_id.get(key) {
                    self.keys.remove_mut(&record.hash);
                }
                self.keys_by_id.remove_mut(key);
            }
            Member::KIND => {
                if let Some(member) = self.members.get(key) {
                    self.members_by_email.remove_mut(&member.email);
                }
                self.members.remove_mut(key);
            }
            kind => self.section_of(kind).into_iter().for_each(|section| section.remove(key)),
        }
    }

    fn section_of(&mut self, kind: &str) -> Option<&mut Box<dyn Section>> {
        self.sections.iter_mut().find(|section| section.kind() == kind)
    }
}
