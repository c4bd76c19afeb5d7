//! One scope's settings at one version.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use mcp_proto::Digest;
use write_gate::Judge;

use crate::{
    Result,
    access::{Key, LiveKey, Member},
    connectors::{Connector, LiveConnector},
    ports::{Address, Row, Version},
    records::{Record, Stored},
    workspace::Settings,
};

#[derive(Default, Clone)]
pub(crate) struct Snapshot {
    pub(crate) version: Version,
    /// None for the operator's scope, and for a workspace that does not exist.
    pub(crate) settings: Option<Arc<Settings>>,
    pub(crate) keys: HashMap<Digest, Arc<LiveKey>>,
    /// By id.
    pub(crate) members: HashMap<String, Arc<Member>>,
    pub(crate) connectors: BTreeMap<String, Arc<LiveConnector>>,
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
                let key = LiveKey::new(scope, Stored::decode(row)?.value);
                self.keys.insert(key.record.hash, Arc::new(key));
            }
            Member::KIND => {
                self.members.insert(key.clone(), Arc::new(Stored::decode(row)?.value));
            }
            Connector::KIND => {
                let connector = match earlier.connectors.get(key) {
                    Some(same) if same.record.revision == row.revision => same.clone(),
                    old => Arc::new(LiveConnector::new(Stored::decode(row)?, old, judge)),
                };
                self.connectors.insert(key.clone(), connector);
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn remove(&mut self, Address { kind, key, .. }: &Address) {
        match kind.as_str() {
            Key::KIND => self.keys.retain(|_, live| live.record.id != *key),
            Member::KIND => drop(self.members.remove(key)),
            Connector::KIND => drop(self.connectors.remove(key)),
            _ => {}
        }
    }
}
