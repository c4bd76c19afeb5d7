//! The use cases of mcp-connector: build, catalogue, search and call.

pub mod ports;
mod secret;

pub use secret::Secret;
