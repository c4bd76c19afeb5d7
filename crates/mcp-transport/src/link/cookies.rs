//! The cookies of one session, by which a load balancer finds the server that holds it.

use cookie_store::CookieStore;
use http::{HeaderMap, HeaderValue, header};
use parking_lot::RwLock;
use url::Url;

/// What RFC 6265 asks a client to keep for one domain.
const MAX_COOKIES: usize = 50;
const MAX_COOKIE_BYTES: usize = 4096;

#[derive(Default)]
pub(super) struct Cookies(RwLock<CookieStore>);

impl Cookies {
    /// Keeps the cookies that a response from `url` sets.
    pub(super) fn store(&self, url: &Url, headers: &HeaderMap) {
        let cookies = headers.get_all(header::SET_COOKIE).iter();
        for cookie in cookies.filter_map(|cookie| cookie.to_str().ok()) {
            let mut store = self.0.write();
            if store.iter_any().count() > MAX_COOKIES {
                store.clear();
            }
            if cookie.len() <= MAX_COOKIE_BYTES {
                // One that is malformed or for another domain is ignored, as in a browser.
                let _ = store.parse(cookie, url);
            }
        }
    }

    /// Adds the cookies for `url` to those that the caller gave, which win.
    pub(super) fn add(&self, url: &Url, headers: &mut HeaderMap) {
        let store = self.0.read();
        if store.iter_any().next().is_none() {
            return;
        }
        let given = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
        let mut pairs: Vec<_> =
            given.flat_map(|line| line.split(';')).map(|pair| pair.trim().to_owned()).collect();
        for (name, value) in store.get_request_values(url) {
            if !pairs.iter().any(|pair| pair.split('=').next() == Some(name)) {
                pairs.push(format!("{name}={value}"));
            }
        }
        if let (Ok(mut line), false) = (HeaderValue::try_from(pairs.join("; ")), pairs.is_empty()) {
            line.set_sensitive(true);
            headers.insert(header::COOKIE, line);
        }
    }
}
