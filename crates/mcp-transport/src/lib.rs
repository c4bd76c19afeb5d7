//! A guarded MCP client for every protocol revision.

mod guard;
#[expect(dead_code, reason = "parts serve only the MCP client")]
mod net;

pub use guard::{Allow, Guard, GuardError, InvalidAllow};
pub use net::{
    ConfigError, Dialer, HttpClient, HttpClientBuilder, HttpError, Limits, Proxy, Resend, Resolver,
    Socket,
};
