//! From a developer's existing clients to a working gateway.

mod doctor;
mod import;
mod init;
mod plan;
mod transfer;

pub(crate) use doctor::doctor;
pub(crate) use import::Import;
pub(crate) use init::Init;
