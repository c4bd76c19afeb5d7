//! What a server says when it wants a token.

use http_auth::ChallengeParser;
use url::Url;

use crate::Scopes;

/// The OAuth part of a `WWW-Authenticate` header or of `_meta["mcp/www_authenticate"]`.
///
/// The default stands for a bare 401.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Challenge {
    pub(crate) resource_metadata: Option<Url>,
    scopes: Scopes,
    error: Option<String>,
    /// The server offers DPoP and not Bearer.
    pub(crate) dpop_only: bool,
}

impl Challenge {
    /// Reads a header value; join repeated headers with commas first.
    ///
    /// This cannot fail. What is unreadable counts as unsaid, and discovery then goes by the
    /// well-known addresses.
    pub fn parse(header: &str) -> Self {
        let mut challenge = Self::default();
        let (mut bearer, mut dpop) = (false, false);
        for offer in ChallengeParser::new(header.trim()).map_while(Result::ok) {
            match offer.scheme.to_ascii_lowercase().as_str() {
                "bearer" => bearer = true,
                "dpop" => dpop = true,
                _ => continue,
            }
            for (name, value) in offer.params {
                let value = value.to_unescaped();
                match name.to_ascii_lowercase().as_str() {
                    "resource_metadata" if challenge.resource_metadata.is_none() => {
                        challenge.resource_metadata = value.parse().ok();
                    }
                    "scope" if challenge.scopes.is_empty() => {
                        challenge.scopes = Scopes::from_iter([value]);
                    }
                    "error" if challenge.error.is_none() => challenge.error = Some(value),
                    _ => {}
                }
            }
        }
        challenge.dpop_only = dpop && !bearer;
        challenge
    }

    /// The scopes that the refused request needs.
    pub fn scopes(&self) -> &Scopes {
        &self.scopes
    }

    /// Whether the token was good but lacked a scope, so that refreshing it would not help.
    pub fn is_insufficient_scope(&self) -> bool {
        self.error.as_deref() == Some("insufficient_scope")
    }
}
