//! Reporting records that cannot be read.

use std::collections::HashSet;

use connector_model::ports::{Address, StoreError};
use parking_lot::Mutex;

/// Past this many, further records are neither logged nor counted.
const MAX_REPORTED: usize = 10_000;

/// The records that this process could not read. Each is logged once.
#[derive(Default)]
pub(crate) struct Unreadable(Mutex<HashSet<Address>>);

impl Unreadable {
    pub(crate) fn report(&self, address: &Address, cause: &StoreError) {
        let mut known = self.0.lock();
        if known.len() < MAX_REPORTED && known.insert(address.clone()) {
            let Address { scope, kind, key } = address;
            tracing::error!(scope, kind, key, %cause, "a record cannot be read, and is set aside");
        }
    }

    pub(crate) fn count(&self) -> u64 {
        self.0.lock().len() as u64
    }
}
