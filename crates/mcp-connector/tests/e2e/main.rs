//! The built program, end to end. Each module starts its own service through [`support`].
#![cfg(test)]

mod cli;
mod config;
mod confirmations;
mod connectors;
mod credits;
mod import;
mod mcp;
mod pinning;
mod questions;
mod rates;
mod real_servers;
mod rest;
mod schemas;
mod serve;
mod support;
