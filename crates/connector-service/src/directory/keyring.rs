//! A scope's keys, by their hashes.

use mcp_proto::Digest;
use rpds::HashTrieMapSync;

use crate::access::Bearer;

const MAX_LISTED: usize = 16;

/// Most scopes have a few keys, and a list finds one in a single step where a trie takes four. The
/// rest go in a trie, which copies of a snapshot share.
#[derive(Default, Clone)]
pub(crate) struct Keyring {
    listed: Vec<(Digest, Bearer)>,
    rest: HashTrieMapSync<Digest, Bearer>,
}

impl Keyring {
    pub(crate) fn get(&self, hash: &Digest) -> Option<&Bearer> {
        let listed = self.listed.iter().find(|(known, _)| known == hash);
        listed.map(|(_, bearer)| bearer).or_else(|| self.rest.get(hash))
    }

    pub(super) fn insert(&mut self, hash: Digest, bearer: Bearer) {
        self.remove(&hash);
        if self.listed.len() < MAX_LISTED {
            self.listed.push((hash, bearer));
        } else {
            self.rest.insert_mut(hash, bearer);
        }
    }

    pub(super) fn remove(&mut self, hash: &Digest) {
        self.listed.retain(|(known, _)| known != hash);
        self.rest.remove_mut(hash);
    }
}
