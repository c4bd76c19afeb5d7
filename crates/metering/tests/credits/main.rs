//! Credits, through the public API.

mod model;
mod pools;
