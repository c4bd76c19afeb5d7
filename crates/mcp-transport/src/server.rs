//! What a handshake tells of a server.

use mcp_proto::{Capabilities, Revision, ToolList};
use serde_json::{Map, Value};

/// What carries the messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Transport {
    /// One POST for each message.
    StreamableHttp,
    /// The transport of revision 2024-11-05: one event stream, and POSTs beside it.
    HttpSse,
    /// A child process.
    Stdio,
}

impl std::fmt::Display for Transport {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::StreamableHttp => "Streamable HTTP",
            Self::HttpSse => "HTTP+SSE",
            Self::Stdio => "stdio",
        })
    }
}

/// A server, in its own untrusted words, and how it is spoken to.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ServerInfo {
    /// The revision in use.
    pub revision: Revision,
    /// The transport in use.
    pub transport: Transport,
    /// Its name.
    pub name: Option<String>,
    /// Its version.
    pub version: Option<String>,
    /// Its advice on using its tools.
    pub instructions: Option<String>,
    /// Whether it promises to announce changes to its tools.
    pub announces_changes: bool,
    /// What it offers.
    pub capabilities: Capabilities,
    /// What else it says of itself, such as its `title` and `icons`.
    pub extra: Map<String, Value>,
}

/// A server and its tools.
#[derive(Debug, Clone, PartialEq)]
pub struct Catalog {
    /// The server.
    pub server: ServerInfo,
    /// Every page of its list.
    pub list: ToolList,
}
