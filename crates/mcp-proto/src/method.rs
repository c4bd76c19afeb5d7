//! The names of the methods that concern tools.

/// Asks a modern server what it supports.
pub const DISCOVER: &str = "server/discover";
/// Opens a legacy session.
pub const INITIALIZE: &str = "initialize";
/// Completes the legacy handshake.
pub const INITIALIZED: &str = "notifications/initialized";
/// Asks a legacy peer whether it is there.
pub const PING: &str = "ping";
/// Lists a page of tools.
pub const LIST_TOOLS: &str = "tools/list";
/// Calls a tool.
pub const CALL_TOOL: &str = "tools/call";
/// Says that the list of tools changed.
pub const TOOLS_CHANGED: &str = "notifications/tools/list_changed";
/// Opens a modern server's stream of notifications.
pub const LISTEN: &str = "subscriptions/listen";
/// The first message of that stream.
pub const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
/// Reports how far a request has come.
pub const PROGRESS: &str = "notifications/progress";
/// Withdraws a request.
pub const CANCELLED: &str = "notifications/cancelled";
/// Asks the user a question.
pub const ELICIT: &str = "elicitation/create";
