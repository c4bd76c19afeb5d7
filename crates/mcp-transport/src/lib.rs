#![doc = include_str!("../README.md")]

mod backoff;
mod call;
mod client;
mod eras;
mod error;
mod guard;
mod link;
mod net;
mod secrets;
mod server;
mod settings;
mod signer;
pub mod sse;

pub use call::Call;
pub use client::{
    ArgumentSource, Client, ClientBuilder, HeaderSource, Purpose, QueryRound, SourceError,
    TokenSource,
};
pub use error::{Challenge, Delivery, Error, ErrorKind};
pub use guard::{Allow, Guard, GuardError, InvalidAllow};
pub use link::Command;
pub use mcp_proto::Sent;
pub use net::{
    ConfigError, Dialer, HttpClient, HttpClientBuilder, HttpError, Limits, Proxy, Resend, Resolver,
    Socket,
};
pub use server::{Catalog, ServerInfo, Transport};
pub use settings::Timeouts;
pub use signer::Signer;
