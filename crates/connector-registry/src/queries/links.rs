//! Remembering the network addresses that a server has offered a caller as resources.
//!
//! A server may fetch whatever URI it is asked to read, so an agent could send data out in one that
//! it makes up. One that came from the server tells nobody anything new.

use std::sync::Arc;

use connector_model::{
    Result,
    limits::{LINK_TTL, MAX_LINKS},
    ports::{Expect, Index},
    records::Record,
};
use jiff::Timestamp;
use mcp_proto::{Digest, RawBuf, uri};
use serde::{Deserialize, Serialize};

use super::Source;
use crate::client::Client;

#[derive(Serialize, Deserialize)]
struct Link {
    /// Of the server, the user and the URI.
    digest: Digest,
    user: Option<Arc<str>>,
    expires: Timestamp,
}

impl Record for Link {
    const KIND: &'static str = "resource-link";

    fn key(&self) -> String {
        self.digest.to_string()
    }

    fn index(&self) -> Index {
        let user = self.user.as_deref().map(str::to_owned);
        Index { user, expires: Some(self.expires), ..Index::default() }
    }
}

impl Source {
    /// Whether the server has lately offered the caller this URI, on any replica.
    pub async fn has_linked(&self, uri: &str) -> Result<bool> {
        let (tenant, key) = (&self.client.tenant, self.client.link_digest(uri).to_string());
        let link = tenant.store().load::<Link>(tenant.name(), &key).await?;
        Ok(link.is_some_and(|link| link.expires > tenant.now()))
    }

    /// Remembers that the server lists `uri`, which spares the next read a listing.
    pub async fn note_listed(&self, uri: &str) {
        self.client.store_links(vec![self.client.link_digest(uri)]).await;
    }
}

impl Client {
    /// Remembers the addresses in a result's blocks or a prompt's messages.
    pub(crate) async fn note_links(&self, list: Option<RawBuf>) {
        let uris = list
            .iter()
            .filter(|list| uri::may_be_in(list))
            .flat_map(|list| uri::in_list(list.raw()));
        let addresses = uris.filter_map(|uri| uri.text()).filter(|uri| uri::names_host(uri));
        let mut digests: Vec<_> =
            addresses.take(MAX_LINKS).map(|it| self.link_digest(&it)).collect();
        if !digests.is_empty() {
            // One order for all, so that two results with the same links cannot deadlock.
            digests.sort_unstable_by(|a, b| a.as_ref().cmp(b.as_ref()));
            digests.dedup();
            Box::pin(self.store_links(digests)).await;
        }
    }

    /// A failure costs only the links, and not the result that had them.
    async fn store_links(&self, digests: Vec<Digest>) {
        let store = || async {
            let tenant = self.tenant.refreshed().await?;
            let (user, expires) = (tenant.caller.user(), tenant.now() + LINK_TTL);
            let mut transaction = tenant.transaction();
            for &digest in &digests {
                let link = Link { digest, user: user.cloned(), expires };
                transaction.put(tenant.name(), &link, Expect::Anything);
            }
            Ok(tenant.store().commit(transaction).await?)
        };
        if let Err(error) = self.tenant.directory.retrying(store).await {
            tracing::warn!(connector = self.connector.name(), %error, "cannot remember resource links");
        }
    }

    fn link_digest(&self, uri: &str) -> Digest {
        let user = self.tenant.caller.user().map_or("", |user| user);
        Digest::of([&*self.connector.record.epoch, user, uri])
    }
}
