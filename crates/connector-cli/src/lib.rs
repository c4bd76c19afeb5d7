//! The commands of mcp-connector, as a client of its REST API.
