//! The client against scripted servers on loopback, and against real peers.
#![expect(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod calls;
mod credentials;
mod delivery;
mod guard;
mod handshake;
mod interop;
mod limits;
mod listing;
mod memory;
mod network;
mod quirks;
mod sessions;
mod sse;
#[cfg(unix)]
mod stdio;
mod support;
