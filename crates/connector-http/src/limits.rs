//! The sizes, counts and waits of the HTTP side.

use std::time::Duration;

/// Fields in one of the console's forms.
pub const MAX_FORM_FIELDS: usize = 10_000;
/// Bytes in a request's body.
pub const MAX_BODY_BYTES: usize = 16 << 20;
/// Bytes in a request's head.
pub const MAX_HEAD_BYTES: usize = 64 << 10;
/// Open connections. Further ones wait to be accepted.
pub const MAX_CONNECTIONS: usize = 32_768;
/// How long a connection may take to send a request's head, idle time included.
pub const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
/// How long a request's body may take.
pub const BODY_TIMEOUT: Duration = Duration::from_secs(60);
