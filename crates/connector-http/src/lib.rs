//! The REST API, MCP endpoint and web console of mcp-connector.
