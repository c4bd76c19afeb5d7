//! The outbound side of mcp-connector: MCP servers, models, email and webhooks.

mod email;
mod signers;
mod traces;
mod upstream;
mod webhook;

pub use email::{SmtpError, SmtpMailer};
pub use traces::OtlpTracer;
pub use upstream::McpUpstream;
pub use webhook::StandardWebhooks;

mod model;

pub use model::{ModelApi, ModelClient, ModelError, ModelSettings};

mod oauth;

pub use oauth::OAuthAuthorizer;

mod desktop;

pub use desktop::Desktop;
