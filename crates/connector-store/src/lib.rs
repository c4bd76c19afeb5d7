//! The store of mcp-connector on SQLite and PostgreSQL.
