//! What requests and answers are made of. None of these is also a stored form.

mod auth;
mod calls;
mod tools;
mod workspaces;

pub use auth::*;
pub use calls::*;
pub use tools::*;
pub use workspaces::*;
