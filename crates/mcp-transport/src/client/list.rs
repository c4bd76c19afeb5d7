//! Listing tools, and noticing when they change.

use std::{collections::HashSet, sync::Arc, time::Duration};

use http::HeaderMap;
use mcp_proto::{Digest, Listing, Redactor, RpcError, Sent, Tool, ToolList, ToolPage};
use tokio::time::Instant;

use super::{
    Client, Purpose, Session,
    handshake::{complete, within},
};
use crate::{
    Catalog, Error, ErrorKind, Resend,
    backoff::Backoff,
    link::{Exchange, Inbound, Link, Outbound, Request},
};

const MAX_TOOLS: usize = 20_000;
/// In memory a value takes far more than its text.
const MAX_LIST_VALUES: usize = 1_000_000;
const MAX_PAGES: usize = 5_000;
const MAX_LIST_BYTES: usize = 64 * 1024 * 1024;

impl Client {
    /// Lists every page of tools, each one repaired or set aside. `headers` go with each request.
    ///
    /// A list may have up to 20,000 tools, 5,000 pages and 64 MiB.
    pub async fn list_tools(&self, headers: &HeaderMap) -> Result<Catalog, Error> {
        let limit = self.sessions.settings.timeouts.list;
        let list = |outbound| async move { self.list(&outbound).await };
        let catalog = self.run(headers, Purpose::default(), limit, &Sent::default(), list).await?;
        *self.listed.lock() = Some(fingerprint(&catalog.list));
        Ok(catalog)
    }

    /// Resolves when the tools differ from those that this client last saw; if it has seen none,
    /// from those at the time of the call.
    ///
    /// It listens for the server's announcements, reconnects with growing pauses, and compares the
    /// list after each announcement and each gap. It does not poll a server that announces nothing.
    /// It fails only if the server turns the credential down.
    pub async fn tools_changed(&self, headers: &HeaderMap) -> Result<(), Error> {
        let mut backoff = Backoff::default();
        loop {
            let started = Instant::now();
            let watch = |outbound| async move { self.watch(&outbound).await };
            match self
                .run(headers, Purpose::default(), Duration::MAX, &Sent::default(), watch)
                .await
            {
                Err(error) if error.challenge().is_none() => {
                    tracing::debug!(%error, "cannot watch the server's tools for now");
                    tokio::time::sleep(backoff.after(started.elapsed())).await;
                }
                outcome => return outcome,
            }
        }
    }

    async fn list(&self, outbound: &Arc<Outbound>) -> Result<Catalog, ErrorKind> {
        let redactor = &*self.secrets.for_answers(&outbound.headers);
        let attempt = |session: Session| async move {
            let list = match pages(&session.link, outbound, redactor).await {
                // Some servers have tools that they do not declare, so each is asked.
                Err(error) if session.server.capabilities.tools.is_none() && is_unknown(&error) => {
                    ToolList::default()
                }
                list => list?,
            };
            Ok(Catalog { list, server: session.server_info(redactor) })
        };
        self.sessions.with(Resend::Allowed, outbound, attempt).await
    }

    /// Watches on one session, until the tools change or it fails.
    async fn watch(&self, outbound: &Arc<Outbound>) -> Result<(), ErrorKind> {
        let timeouts = self.sessions.settings.timeouts;
        let session = self.sessions.get(&outbound.headers).await?;
        let link = &session.link;
        let subscribed = within(timeouts.handshake, subscribe(&session, outbound)).await;
        let mut subscription = subscribed.inspect_err(|error| _ = link.retire_for(error))?;
        let mut hints = link.hints();
        let mut pace = Backoff::default();
        while !link.is_retired() {
            let compared = Instant::now();
            let seen = fingerprint(&within(timeouts.list, self.list(outbound)).await?.list);
            if self.listed.lock().replace(seen).is_some_and(|before| before != seen) {
                return Ok(());
            }
            tokio::select! {
                _ = hints.changed() => {}
                error = Exchange::ended(subscription.as_mut()) => return Err(error),
            }
            // A server that cries wolf is listed less and less often.
            tokio::time::sleep_until(compared + pace.after(compared.elapsed())).await;
            hints.mark_unchanged();
        }
        Err(link.cause())
    }
}

/// Makes the server's announcements reach the link. A modern server's last as long as the result.
async fn subscribe(
    session: &Session,
    outbound: &Arc<Outbound>,
) -> Result<Option<Exchange>, ErrorKind> {
    let link = &session.link;
    if !link.is_modern() {
        link.set_standing_headers(&outbound.headers);
        link.listen().await;
    } else if session.server.announces_changes {
        let mut subscription = Exchange::new(link, Request::Listen(None), outbound)?;
        return match subscription.next().await? {
            Inbound::Reply { outcome: Err(error), .. } => Err(error),
            Inbound::Reply { .. } => Err(ErrorKind::subscription_ended()),
            _ => Ok(Some(subscription)),
        };
    }
    Ok(None)
}

fn is_unknown(error: &ErrorKind) -> bool {
    error.rpc().is_some_and(|error| error.code == RpcError::METHOD_NOT_FOUND)
}

async fn pages(
    link: &Arc<Link>,
    outbound: &Arc<Outbound>,
    redactor: &Redactor,
) -> Result<ToolList, ErrorKind> {
    let mut listing = Listing::default();
    let mut cursors = HashSet::new();
    let mut cursor = None;
    let (mut tools, mut bytes, mut values) = (0, 0, 0);
    for _ in 0..MAX_PAGES {
        let request = Request::List { cursor: cursor.as_ref() };
        let result = match Exchange::new(link, request, outbound)?.reply().await {
            Ok(reply) => complete(reply)?,
            Err(error) if is_end(&error, cursor.as_ref(), link) => return Ok(listing.finish()),
            Err(error) => return Err(error),
        };
        values += mcp_proto::values_at_most(&result);
        if values > MAX_LIST_VALUES {
            return Err(ErrorKind::ListTooLong(format!("{MAX_LIST_VALUES} JSON values")));
        }
        let page = ToolPage::parse(&result).map_err(ErrorKind::malformed)?;
        (tools, bytes) = (tools + page.count(), bytes + result.len());
        if tools > MAX_TOOLS || bytes > MAX_LIST_BYTES {
            let limits = format!("{MAX_TOOLS} tools or {MAX_LIST_BYTES} bytes");
            return Err(ErrorKind::ListTooLong(limits));
        }
        // The cursor goes back to the server, so it is taken from the page as that came.
        match redactor.json(&result) {
            Some(json) => {
                listing.add(&ToolPage::parse(json.as_bytes()).map_err(ErrorKind::malformed)?)
            }
            None => listing.add(&page),
        }
        cursor = page.next_cursor().filter(|next| cursors.insert(next.to_string())).cloned();
        if cursor.is_none() {
            return Ok(listing.finish());
        }
    }
    Err(ErrorKind::ListTooLong(format!("{MAX_PAGES} pages")))
}

/// Some legacy servers write an empty cursor for none, and reject it when it comes back.
fn is_end(error: &ErrorKind, cursor: Option<&serde_json::Value>, link: &Link) -> bool {
    let is_rejected = error.rpc().is_some() || error.status().is_some_and(|status| status == 400);
    is_rejected && cursor.is_some_and(|cursor| cursor == "") && !link.is_modern()
}

/// The same for lists that differ only in order.
fn fingerprint(list: &ToolList) -> Digest {
    let set_aside = list.set_aside.iter().map(|tool| Digest::of([&tool.name, &tool.reason]));
    let mut parts: Vec<_> =
        list.tools.iter().map(Tool::whole_fingerprint).chain(set_aside).collect();
    parts.sort_unstable_by(|left, right| left.as_ref().cmp(right.as_ref()));
    Digest::of(parts)
}
