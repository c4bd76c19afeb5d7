//! Sets of OAuth scopes.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Asks for a refresh token. It belongs to the issuer and says nothing about the resource.
pub(crate) const OFFLINE_ACCESS: &str = "offline_access";

/// A set of scopes. It displays as OAuth writes it, separated by spaces.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Scopes(std::collections::BTreeSet<String>);

impl Scopes {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether every scope of `other` is among these.
    pub fn covers(&self, other: &Self) -> bool {
        self.0.is_superset(&other.0)
    }

    /// The scopes, sorted.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub(crate) fn union(&self, other: &Self) -> Self {
        Self(&self.0 | &other.0)
    }

    /// The `scope` parameter, which is left out when there is nothing to ask for.
    pub(crate) fn parameter(&self) -> Option<(&'static str, String)> {
        (!self.is_empty()).then(|| ("scope", self.to_string()))
    }
}

/// Each item may hold several scopes, separated by spaces.
impl<S: AsRef<str>> FromIterator<S> for Scopes {
    fn from_iter<I: IntoIterator<Item = S>>(items: I) -> Self {
        let mut scopes = Self::default();
        for item in items {
            scopes.0.extend(item.as_ref().split_whitespace().map(str::to_owned));
        }
        scopes
    }
}

impl fmt::Display for Scopes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.iter().collect::<Vec<_>>().join(" "))
    }
}
