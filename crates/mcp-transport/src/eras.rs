//! Which URLs are known to be legacy, so that their clients skip the probes that would fail.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use mcp_proto::Digest;
use parking_lot::Mutex;
use url::Url;

use crate::Transport;

/// After this long a server is probed again, in case it has been upgraded.
const LIFETIME: Duration = Duration::from_secs(60 * 60);
const MAX_URLS: usize = 10_000;

#[derive(Default)]
pub(crate) struct LegacyUrls(Mutex<HashMap<Digest, (Transport, Instant)>>);

impl LegacyUrls {
    pub(crate) fn get(&self, url: &Url) -> Option<Transport> {
        let (transport, since) = *self.0.lock().get(&key(url))?;
        (since.elapsed() < LIFETIME).then_some(transport)
    }

    pub(crate) fn set(&self, url: &Url, transport: Option<Transport>) {
        let mut urls = self.0.lock();
        if urls.len() == MAX_URLS {
            urls.clear();
        }
        match transport {
            Some(transport) => urls.insert(key(url), (transport, Instant::now())),
            None => urls.remove(&key(url)),
        };
    }
}

fn key(url: &Url) -> Digest {
    Digest::of([url.as_str()])
}
