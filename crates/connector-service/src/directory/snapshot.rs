//! One scope's settings at one version.

use std::{collections::BTreeMap, sync::Arc};

use rpds::HashTrieMapSync;
use smol_str::SmolStr;
use write_gate::Judge;

use super::keyring::Keyring;
use crate::{
    Result,
    access::{Bearer, Key, Member},
    connectors::{Connector, LiveConnector},
    ports::{Address, Row, Version},
    records::{Record, Stored},
    workspace::Settings,
};

/// Each edit copies it. The copies share their keys and members, of which there can be thousands.
#[derive(Default, Clone)]
pub(crate) struct Snapshot {
    pub(crate) version: Version,
    /// None for the operator's scope, and for a workspace that does not exist.
    pub(crate) settings: Option<Arc<Settings>>,
    pub(crate) keys: Keyring,
    pub(crate) keys_by_id: HashTrieMapSync<String, Arc<Key>>,
    /// By id.
    pub(crate) members: HashTrieMapSync<String, Arc<Member>>,
    pub(crate) members_by_email: HashTrieMapSync<String, Arc<Member>>,
    pub(crate) connectors: BTreeMap<SmolStr, Arc<LiveConnector>>,
}

impl Snapshot {
    pub(super) const KINDS: &[&str] = &[Settings::KIND, Key::KIND, Member::KIND, Connector::KIND];

    /// Takes a row in. What `earlier` has already compiled or connected is used again.
    pub(super) fn put(
        &mut self,
        row: &Row,
        earlier: &Self,
        judge: Option<&Arc<dyn Judge>>,
    ) -> Result<()> {
        let Address { scope, kind, key } = &row.address;
        match kind.as_str() {
            Settings::KIND => self.settings = Some(Arc::new(Stored::decode(row)?.value)),
            Key::KIND => {
                let record = Arc::new(Stored::<Key>::decode(row)?.value);
                self.keys.insert(record.hash, Bearer::of(scope, &record));
                self.keys_by_id.insert_mut(key.clone(), record);
            }
            Member::KIND => {
                let member = Arc::new(Stored::<Member>::decode(row)?.value);
                self.members_by_email.insert_mut(member.email.clone(), member.clone());
                self.members.insert_mut(key.clone(), member);
            }
            Connector::KIND => {
                let connector = match earlier.connectors.get(key.as_str()) {
                    Some(same) if same.record.revision == row.revision => same.clone(),
                    old => Arc::new(LiveConnector::new(scope, Stored::decode(row)?, old, judge)),
                };
                self.connectors.insert(key.into(), connector);
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn remove(&mut self, Address { kind, key, .. }: &Address) {
        match kind.as_str() {
            Key::KIND => {
                if let Some(record) = self.keys_by_id.get(key) {
                    self.keys.remove(&record.hash);
                }
                self.keys_by_id.remove_mut(key);
            }
            Member::KIND => {
                if let Some(member) = self.members.get(key) {
                    self.members_by_email.remove_mut(&member.email);
                }
                self.members.remove_mut(key);
            }
            Connector::KIND => drop(self.connectors.remove(key.as_str())),
            _ => {}
        }
    }
}
