//! Credits, through the public API.
#![cfg(test)]

mod model;
mod pools;
