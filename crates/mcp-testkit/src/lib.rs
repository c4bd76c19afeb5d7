//! A scriptable MCP server for tests, demos and benchmarks.
