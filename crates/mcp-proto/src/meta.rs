//! Keys of `_meta`.

/// The revision of a modern request.
pub const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
/// The client's name and version, on a modern request.
pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
/// What the client can do, on a modern request.
pub const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
/// The server's name and version, on a modern result.
pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
/// The id of the `subscriptions/listen` request that a notification belongs to.
pub const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
/// Asks for progress reports under this token.
pub const PROGRESS_TOKEN: &str = "progressToken";
/// The W3C trace context.
pub const TRACEPARENT: &str = "traceparent";
/// The challenge of an error result that asks for a sign-in.
pub const WWW_AUTHENTICATE: &str = "mcp/www_authenticate";
