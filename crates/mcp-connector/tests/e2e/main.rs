//! The built program, end to end. Each module starts its own service through [`support`].
#![cfg(test)]

mod confirmations;
mod connectors;
mod credits;
mod pinning;
mod questions;
mod real_servers;
mod rest;
mod schemas;
mod serve;
mod support;
