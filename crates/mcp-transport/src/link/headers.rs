//! The HTTP headers of a link's requests.

use http::{HeaderMap, HeaderName, HeaderValue, header};
use mcp_proto::header as mcp;

use super::{Link, events::EVENT_STREAM};

pub(super) const SESSION_ID: HeaderName = HeaderName::from_static(mcp::SESSION_ID);
const PROTOCOL_VERSION: HeaderName = HeaderName::from_static(mcp::PROTOCOL_VERSION);
const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");
const JSON: HeaderValue = HeaderValue::from_static("application/json");
const JSON_OR_EVENTS: HeaderValue = HeaderValue::from_static("application/json, text/event-stream");
/// Room for the headers that the protocol and HTTP add.
const OWN_HEADERS: usize = 10;

impl Link {
    /// The caller's headers and the session's.
    pub(super) fn headers(&self, extra: &HeaderMap) -> HeaderMap {
        let mut headers = allowed(extra);
        if let Some(revision) = self.revision() {
            headers.insert(PROTOCOL_VERSION, HeaderValue::from_static(revision.as_str()));
        }
        if let Some(id) = self.session_id.get() {
            headers.insert(SESSION_ID, id.clone());
        }
        headers
    }

    pub(super) fn post_headers(&self, extra: &HeaderMap) -> HeaderMap {
        let mut headers = self.headers(extra);
        headers.insert(header::CONTENT_TYPE, JSON);
        headers.insert(header::ACCEPT, JSON_OR_EVENTS);
        headers
    }

    pub(super) fn get_headers(&self, extra: &HeaderMap, last_id: Option<HeaderValue>) -> HeaderMap {
        for_get(self.headers(extra), last_id)
    }
}

/// The caller's headers, less any that would speak for the protocol.
pub(super) fn allowed(extra: &HeaderMap) -> HeaderMap {
    let mut headers = HeaderMap::with_capacity(extra.len() + OWN_HEADERS);
    for (name, value) in extra.iter().filter(|(name, _)| !is_reserved(name.as_str())) {
        headers.append(name, value.clone());
    }
    headers
}

pub(super) fn for_get(mut headers: HeaderMap, last_id: Option<HeaderValue>) -> HeaderMap {
    headers.insert(header::ACCEPT, HeaderValue::from_static(EVENT_STREAM));
    headers.extend(last_id.map(|id| (LAST_EVENT_ID, id)));
    headers
}

fn is_reserved(name: &str) -> bool {
    matches!(name, mcp::SESSION_ID | mcp::PROTOCOL_VERSION | mcp::METHOD | mcp::NAME)
        || name.starts_with(mcp::PARAM_PREFIX)
}
