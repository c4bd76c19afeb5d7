#![doc = include_str!("../README.md")]

mod builder;
#[cfg(feature = "compression")]
mod compression;
mod listen;
mod methods;
pub mod peers;
mod quirk;
mod routes;
mod running;
mod server;
mod shop;
mod state;
#[cfg(feature = "tls")]
mod tls;
mod tool;
mod wire;

pub use builder::Builder;
pub use quirk::{Fault, Quirk};
pub use server::{Server, eventually};
pub use shop::shop;
pub use state::Era;
pub use tool::{Call, Outcome, TestTool};
pub use wire::{Reply, Request};
