//! Why a request was not carried out.

use crate::ports::StoreError;

/// A request that changed nothing, by whose fault it is. The message names the cause.
///
/// A call that a gate refuses, or that fails at its server, is an [`Answer`](crate::Answer).
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The key or session is missing, unknown or revoked.
    #[error("{0}")]
    Unauthenticated(String),
    /// The caller may not do this.
    #[error("{0}")]
    Forbidden(String),
    /// It does not exist, as far as this caller can see.
    #[error("{0}")]
    NotFound(String),
    /// The request is malformed.
    #[error("{0}")]
    Invalid(String),
    /// The request contradicts what is stored.
    #[error("{0}")]
    Conflict(String),
    /// A limit has been reached.
    #[error("{0}")]
    TooMany(String),
    /// The caller is calling faster than the operator allows.
    #[error("{reason}; try again in {seconds} s")]
    RateLimited {
        /// Which limit it is over.
        reason: String,
        /// How long until a call would be let through.
        seconds: u64,
    },
    /// The store failed. Trying again later may work.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// The result of a request.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Makes [`Service::retrying`](crate::Service) start the step again.
    pub(crate) const RACED: Self = Self::Store(StoreError::Conflict);

    /// What a caller may be told. A database's own words go to the log instead, as they may name
    /// hosts and paths that are the operator's business alone.
    pub fn for_caller(self) -> String {
        let Self::Store(cause) = self else { return self.to_string() };
        tracing::error!(%cause, "a request failed");
        "the service's database is unavailable; try again shortly".into()
    }

    pub(crate) fn is_raced(&self) -> bool {
        matches!(self, Self::Store(StoreError::Conflict))
    }

    pub(crate) fn invalid(field: &str, problem: impl std::fmt::Display) -> Self {
        Self::Invalid(format!("{field}: {problem}"))
    }

    pub(crate) fn missing(what: &str, name: &str) -> Self {
        Self::NotFound(format!("there is no {what} {}", crate::names::quote(name)))
    }

    pub(crate) fn limit(most: usize, what: &str) -> Self {
        Self::TooMany(format!("there can be at most {most} {what}"))
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        StoreError::Unavailable(format!("the work was interrupted: {error}")).into()
    }
}
