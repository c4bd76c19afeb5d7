//! The operator's exceptions to the guard.

use std::{net::IpAddr, str::FromStr};

use ipnet::IpNet;
use url::Host;

/// A place that may be reached though it is not public, and over plain `http`.
///
/// It is written as a range (`10.0.0.0/8`), an address (`127.0.0.1`) or a host and port
/// (`mcp.internal:8080`, `[::1]:3000`).
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Allow(Place);

#[derive(Debug, Clone, PartialEq, Eq)]
enum Place {
    Range(IpNet),
    Endpoint(Host, u16),
}

/// A text that is not an [`Allow`].
#[derive(Debug, thiserror::Error)]
#[error(
    "{0:?} is not a range (10.0.0.0/8), an address (127.0.0.1) or a host and port (localhost:8080)"
)]
pub struct InvalidAllow(String);

impl Allow {
    pub(super) fn names(&self, host: &Host, port: u16) -> bool {
        matches!(&self.0, Place::Endpoint(name, number) if name == host && *number == port)
    }

    pub(super) fn covers(&self, address: IpAddr, port: u16) -> bool {
        match &self.0 {
            Place::Range(range) => range.contains(&address),
            Place::Endpoint(host, number) => *number == port && literal(host) == Some(address),
        }
    }

    /// Whether it can cover a host name, depending on what the name resolves to.
    pub(super) fn is_by_address(&self) -> bool {
        !matches!(self.0, Place::Endpoint(Host::Domain(_), _))
    }
}

/// The address that `host` spells out, if it is not a name.
pub(crate) fn literal(host: &Host) -> Option<IpAddr> {
    match host {
        Host::Domain(_) => None,
        Host::Ipv4(address) => Some((*address).into()),
        Host::Ipv6(address) => Some(address.to_canonical()),
    }
}

impl FromStr for Allow {
    type Err = InvalidAllow;

    fn from_str(text: &str) -> Result<Self, InvalidAllow> {
        let text = text.trim();
        let address = || Some(text.parse::<IpAddr>().ok()?.to_canonical().into());
        let endpoint = || {
            let (host, port) = text.rsplit_once(':')?;
            let host = Host::parse(host).ok().filter(|host| !host.to_string().contains('*'))?;
            Some(Place::Endpoint(host, port.parse().ok()?))
        };
        let place = text.parse().ok().or_else(address).map(Place::Range).or_else(endpoint);
        place.map(Self).ok_or_else(|| InvalidAllow(text.to_owned()))
    }
}

impl TryFrom<String> for Allow {
    type Error = InvalidAllow;

    fn try_from(text: String) -> Result<Self, InvalidAllow> {
        text.parse()
    }
}

impl From<Allow> for String {
    fn from(allow: Allow) -> Self {
        allow.to_string()
    }
}

impl std::fmt::Display for Allow {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.0 {
            Place::Range(range) => range.fmt(f),
            Place::Endpoint(host, port) => write!(f, "{host}:{port}"),
        }
    }
}
