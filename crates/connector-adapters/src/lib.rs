//! The outbound side of mcp-connector: MCP servers, models, email and webhooks.

mod signers;
mod upstream;

pub use upstream::McpUpstream;

mod model;

pub use model::{ModelApi, ModelClient, ModelError, ModelSettings};

mod oauth;

pub use oauth::OAuthAuthorizer;
