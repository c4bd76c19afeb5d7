//! Sign-in, against a real authorization server.

mod app;
mod exceptions;
pub(crate) mod hosted;
mod links;
mod options;
mod refresh;
mod users;
