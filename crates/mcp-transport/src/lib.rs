//! A guarded MCP client for every protocol revision.
