//! Finds MCP tools from a query in plain words.
