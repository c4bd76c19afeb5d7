//! The use cases of mcp-connector: build, catalogue, search and call.
