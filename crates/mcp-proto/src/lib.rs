//! Wire types of the Model Context Protocol, with no I/O.

mod arguments;
mod digest;
mod json;
mod principal;
mod result;
pub mod text;
mod tool;

pub use arguments::Arguments;
pub use digest::Digest;
pub use json::{Json, JsonError, MAX_DEPTH};
pub use principal::{
    Attribute, FORWARDED_PRINCIPAL_HEADER, Forwarded, ForwardedError, MAX_FORWARDED_BYTES,
    Principal,
};
pub use result::{InputRequired, Progress, ToolReply, ToolResult};
pub use tool::{SetAside, Tool, ToolAnnotations, ToolList};
