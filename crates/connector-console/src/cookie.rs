//! The console's cookies, which are of no use to anyone but the browser that they were given to.
//!
//! Browsers send a host's cookies to all of its ports, so on `127.0.0.1` every other local server
//! receives ours. Local storage is kept apart by port. The script therefore keeps a random key
//! there and sends it in a header, and each cookie is encrypted with that key. No other origin can
//! make a browser send the header, so it also stands in for a token against forged forms.

use std::time::Duration;

use axum::{extract::FromRequestParts, response::AppendHeaders};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305, XNonce, aead::Aead};
use connector_service::{MemberSession, Secret, Service, limits::MEMBER_SESSION_TTL};
use connector_web::Problem;
use http::{
    HeaderMap, HeaderName, StatusCode,
    header::{COOKIE, SET_COOKIE},
    request::Parts,
};
use mcp_proto::Digest;

use crate::Failure;

/// Comes with every request that the script makes, and with no other.
pub(crate) const KEY_HEADER: &str = "console-key";

const NONCE_BYTES: usize = 24;
/// How long a browser remembers that it has signed in.
const DEVICE_MEMORY: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// The key of the browser that a request came from.
pub(crate) struct BrowserKey(XChaCha20Poly1305);

impl BrowserKey {
    pub(crate) fn of(headers: &HeaderMap) -> Option<Self> {
        let bytes = hex::decode(headers.get(KEY_HEADER)?).ok()?;
        XChaCha20Poly1305::new_from_slice(&bytes).ok().map(Self)
    }

    fn seal(&self, secret: &Secret) -> String {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let sealed = self.0.encrypt(&XNonce::from(nonce), secret.expose().as_bytes());
        BASE64_URL_SAFE_NO_PAD.encode([&nonce[..], &sealed.expect("a token is short")].concat())
    }

    fn open(&self, value: &str) -> Option<Secret> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(value).ok()?;
        let (nonce, sealed) = bytes.split_first_chunk::<NONCE_BYTES>()?;
        let opened = self.0.decrypt(&XNonce::from(*nonce), sealed).ok()?;
        String::from_utf8(opened).ok().map(Into::into)
    }
}

impl FromRequestParts<Service> for BrowserKey {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &Service) -> Result<Self, Failure> {
        let detail = "this did not come from a current page of the console, which needs \
                      JavaScript; reload and try again";
        Self::of(&parts.headers).ok_or_else(|| Failure(Problem::new(StatusCode::FORBIDDEN, detail)))
    }
}

/// One of our cookies, as the service's public URL shapes it.
pub(crate) struct Cookie {
    name: String,
    is_secure: bool,
}

impl Cookie {
    /// The one that holds the session's token.
    pub(crate) fn session(service: &Service) -> Self {
        let url = &service.config().public_url;
        let is_secure = url.starts_with("https:");
        // Two services on one machine need two names.
        let mark = &Digest::of([url]).to_string()[..8];
        Self { name: format!("{}mcpc-{mark}", if is_secure { "__Host-" } else { "" }), is_secure }
    }

    /// The one that outlasts sessions, with the device token of the member who last signed in.
    pub(crate) fn device(service: &Service) -> Self {
        let session = Self::session(service);
        Self { name: format!("{}-device", session.name), ..session }
    }

    pub(crate) fn is_in(&self, headers: &HeaderMap) -> bool {
        self.values(headers).next().is_some()
    }

    /// Its content. Another port can set a cookie of the same name, but not one that opens.
    pub(crate) fn open(&self, headers: &HeaderMap, key: &BrowserKey) -> Option<Secret> {
        self.values(headers).find_map(|value| key.open(value))
    }

    fn values<'a>(&'a self, headers: &'a HeaderMap) -> impl Iterator<Item = &'a str> {
        // Other programs' cookies share the header, and need not be text.
        (headers.get_all(COOKIE).iter())
            .flat_map(|line| line.as_bytes().split(|byte| *byte == b';'))
            .filter_map(|pair| str::from_utf8(pair).ok())
            .filter_map(|pair| pair.trim().strip_prefix(&self.name)?.strip_prefix('='))
    }

    /// The headers that store a new session.
    pub(crate) fn begin(
        service: &Service,
        key: &BrowserKey,
        session: &MemberSession,
    ) -> AppendHeaders<[(HeaderName, String); 2]> {
        let device = session.device_token.as_ref().map(|token| key.seal(token));
        AppendHeaders([
            Self::session(service).set(&key.seal(&session.token), MEMBER_SESSION_TTL),
            Self::device(service).set(&device.unwrap_or_default(), DEVICE_MEMORY),
        ])
    }

    /// The header that removes the cookie.
    pub(crate) fn remove(&self) -> [(HeaderName, String); 1] {
        [self.set("", Duration::ZERO)]
    }

    fn set(&self, value: &str, life: Duration) -> (HeaderName, String) {
        let secure = if self.is_secure { "; Secure" } else { "" };
        let (name, age) = (&self.name, life.as_secs());
        (
            SET_COOKIE,
            format!("{name}={value}; Max-Age={age}; Path=/; HttpOnly; SameSite=Lax{secure}"),
        )
    }
}
