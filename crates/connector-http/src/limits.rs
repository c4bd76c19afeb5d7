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
/// Seconds that a held MCP call waits, unless the URL says otherwise. Many clients give up at 60.
pub const DEFAULT_WAIT_SECONDS: u32 = 50;
/// Progress reports that may wait for a slow MCP client. Further ones are dropped.
pub const MAX_QUEUED_EVENTS: usize = 64;
/// Characters in a progress report's message, or in a question's.
pub const MAX_MESSAGE_CHARS: usize = 2_000;
/// Tools on one page of `tools/list`.
pub const TOOLS_PER_PAGE: usize = 1_000;
