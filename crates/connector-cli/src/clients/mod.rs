//! The files in which MCP clients list their servers.

mod backup;
mod file;
mod locate;
mod server;

pub(crate) use backup::Backups;
pub(crate) use file::{ClientFile, Entry, OUR_NAME};
pub(crate) use locate::installed;
pub(crate) use server::{Inputs, Remote, Server, connector_name, private_endpoint};
