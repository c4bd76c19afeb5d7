//! The egress guard. It decides without I/O where a connection may go.

mod address;
mod allow;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

pub(crate) use allow::literal;
pub use allow::{Allow, InvalidAllow};
use url::{Host, Url};

/// The longest URL, in bytes.
const MAX_URL_BYTES: usize = 16 * 1024;

/// Permits `https` to public addresses, and nothing else but what it is told to [`Allow`].
#[derive(Debug, Clone, Default)]
pub struct Guard {
    allowed: Vec<Allow>,
}

/// Why a URL may not be requested. It never repeats the URL's path, query or password.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GuardError {
    /// It does not parse.
    #[error("the URL is invalid ({0}); it should look like https://example.com/mcp")]
    Invalid(#[from] url::ParseError),
    /// It is too long to send.
    #[error("the URL is longer than {MAX_URL_BYTES} bytes")]
    TooLong,
    /// It is neither `https` nor `http`.
    #[error("the URL must start with https://")]
    Scheme,
    /// It has a user name or password.
    #[error("the URL contains a user name or password; give them as a token or header instead")]
    Credentials,
    /// Its host is, or resolves to, an address that is not public.
    #[error(
        "{authority} is not a public address; to reach it, the operator must add {authority} or \
         its range to the allowed networks"
    )]
    NotPublic {
        /// The host and port.
        authority: String,
    },
    /// It is plain `http` to a place that was not allowed.
    #[error(
        "plain http to {authority} is refused; use https, or have the operator add {authority} to \
         the allowed networks"
    )]
    PlainHttp {
        /// The host and port.
        authority: String,
    },
}

/// A scheme, host and port.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Origin {
    pub(crate) tls: bool,
    pub(crate) host: Host,
    pub(crate) port: u16,
}

impl Origin {
    pub(crate) fn of(url: &Url) -> Result<Self, GuardError> {
        match (url.scheme(), url.host(), url.port_or_known_default()) {
            (scheme @ ("http" | "https"), Some(host), Some(port)) => {
                Ok(Self { tls: scheme == "https", host: host.to_owned(), port })
            }
            _ => Err(GuardError::Scheme),
        }
    }

    pub(crate) fn authority(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    /// The addresses that are known without asking DNS.
    pub(crate) fn fixed_addresses(&self) -> Option<Vec<IpAddr>> {
        match &self.host {
            Host::Domain(name) => {
                let is_local = name.trim_end_matches('.').rsplit('.').next() == Some("localhost");
                is_local.then(|| vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()])
            }
            host => literal(host).map(|address| vec![address]),
        }
    }
}

impl Guard {
    /// A guard with these exceptions.
    pub fn new(allowed: impl IntoIterator<Item = Allow>) -> Self {
        Self { allowed: allowed.into_iter().collect() }
    }

    /// A guard that also permits this machine's loopback addresses.
    pub fn allowing_loopback() -> Self {
        Self::new(["127.0.0.0/8", "::1"].iter().filter_map(|range| range.parse().ok()))
    }

    /// Parses `url` and refuses it if that can be decided without DNS. A name that passes is
    /// checked again, by its addresses, at every connection.
    pub fn check_url(&self, url: &str) -> Result<Url, GuardError> {
        let mut url = Url::parse(url.trim())?;
        url.set_fragment(None);
        let origin = Origin::of(&url)?;
        if url.as_str().len() > MAX_URL_BYTES {
            return Err(GuardError::TooLong);
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(GuardError::Credentials);
        }
        if let Some(addresses) = origin.fixed_addresses() {
            self.select(&origin, addresses)?;
        } else if !origin.tls
            && !self.names(&origin)
            && !self.allowed.iter().any(Allow::is_by_address)
        {
            return Err(GuardError::PlainHttp { authority: origin.authority() });
        }
        Ok(url)
    }

    /// Those of an origin's addresses that may be dialled. Unless some are allowed outright, one
    /// that is not public taints them all.
    pub(crate) fn select(
        &self,
        origin: &Origin,
        mut addresses: Vec<IpAddr>,
    ) -> Result<Vec<IpAddr>, GuardError> {
        addresses.iter_mut().for_each(|address| *address = address.to_canonical());
        let is_allowed = |address: &IpAddr| {
            self.names(origin) || self.allowed.iter().any(|rule| rule.covers(*address, origin.port))
        };
        if addresses.iter().any(is_allowed) {
            addresses.retain(is_allowed);
        } else if !addresses.iter().copied().all(address::is_global) {
            return Err(GuardError::NotPublic { authority: origin.authority() });
        } else if !origin.tls {
            return Err(GuardError::PlainHttp { authority: origin.authority() });
        }
        Ok(addresses)
    }

    fn names(&self, origin: &Origin) -> bool {
        self.allowed.iter().any(|rule| rule.names(&origin.host, origin.port))
    }
}
