//! One caller's subscription at one server.

use std::sync::{Arc, Weak};

use futures_util::{StreamExt, stream::BoxStream};
use mcp_proto::Change;

use super::Source;
use crate::Session;

/// A server's notices on one topic. Dropping it unsubscribes.
pub struct Subscription {
    pub(super) changes: BoxStream<'static, Change>,
    pub(super) source: Source,
    pub(super) session: Weak<Session>,
    /// Set for a resource. Nearly every client listens for changes to lists, and that alone must
    /// not keep an idle process from making way for another user's.
    pub(super) _in_use: Option<Arc<Session>>,
}

impl Subscription {
    /// The next notice, or none once the server has ended it. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Option<Change> {
        self.changes.next().await
    }

    /// Whether nothing has changed since it last passed the gates.
    pub fn is_current(&self) -> bool {
        self.source.is_current() && self.is_on_session_of(&self.source)
    }

    /// Goes on under `source`, which has passed the gates anew. It fails if the caller would now
    /// be given another session, as with a new credential.
    pub fn renew(&mut self, source: Source) -> bool {
        self.source = source;
        self.is_on_session_of(&self.source)
    }

    fn is_on_session_of(&self, Source { client, .. }: &Source) -> bool {
        self.session.upgrade().is_some_and(|session| client.would_use(&session))
    }
}
