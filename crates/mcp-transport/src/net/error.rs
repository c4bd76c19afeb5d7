//! What can go wrong below MCP.

use std::time::Duration;

use crate::GuardError;

/// Why an HTTP request got no whole response. It names a host and port, never a path or query.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum HttpError {
    /// The guard refused the URL.
    #[error(transparent)]
    Refused(#[from] GuardError),
    /// DNS gave no address.
    #[error("cannot find the host {host} ({cause}); check the URL's spelling")]
    Resolve {
        /// The name.
        host: String,
        /// What the resolver said.
        cause: String,
    },
    /// No connection could be made.
    #[error("cannot connect to {authority} ({cause}); check the URL and that the server is up")]
    Connect {
        /// The host and port.
        authority: String,
        /// What the system said.
        cause: String,
    },
    /// The TLS handshake failed.
    #[error("TLS with {authority} failed ({cause}); {advice}")]
    Tls {
        /// The host and port.
        authority: String,
        /// What was wrong.
        cause: String,
        /// What to try.
        advice: &'static str,
    },
    /// The outbound proxy gave no tunnel.
    #[error("the proxy gave no tunnel to {authority} ({cause}); check the proxy settings")]
    Proxy {
        /// The host and port behind the proxy.
        authority: String,
        /// What went wrong.
        cause: String,
    },
    /// The connection broke, or the peer does not speak HTTP.
    #[error("the connection failed before the reply was complete ({0}); see the server's log")]
    Broken(String),
    /// The deadline passed.
    #[error("no complete reply came within {0:?}; the server may be overloaded or stuck")]
    Timeout(Duration),
    /// The decoded reply is over the limit, in bytes.
    #[error("the reply is larger than the limit of {0} bytes")]
    TooLarge(usize),
    /// Large replies that are arriving at once fill this limit, in bytes.
    #[error("large replies that are arriving at once fill the limit of {0} bytes")]
    Crowded(usize),
    /// The reply is compressed in a way that is not supported.
    #[error("the reply has the content encoding {0:?}; only gzip, deflate and br can be read")]
    Encoding(String),
}

impl HttpError {
    /// Whether no connection was made, so that the request was certainly not sent.
    pub fn is_connect(&self) -> bool {
        matches!(
            self,
            Self::Refused(_)
                | Self::Resolve { .. }
                | Self::Connect { .. }
                | Self::Tls { .. }
                | Self::Proxy { .. }
        )
    }

    pub(crate) fn broken(error: impl std::error::Error) -> Self {
        Self::Broken(root_cause(&error))
    }
}

pub(crate) fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// A setting with which no [`HttpClient`](crate::HttpClient) can be built.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// A private CA is unusable.
    #[error("the CA file is unusable ({0}); it must hold certificates in PEM form")]
    Certificate(String),
    /// The proxy's URL is unusable.
    #[error("the proxy URL must look like http://proxy.example.com:3128")]
    Proxy,
}
