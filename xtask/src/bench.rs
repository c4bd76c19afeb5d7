//! `cargo xtask bench`: the gateway beside nginx, and its client beside rmcp.

use std::process::Command;

use anyhow::Result;

use crate::shell;

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub(crate) struct Options {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<String>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    // One at a time, so that the gateway has exactly the features of a user's build.
    for package in ["mcp-connector", "bench"] {
        shell::run(shell::cargo().args(["build", "--release", "--package", package]))?;
    }
    shell::run(Command::new(shell::target_dir().join("release/bench")).args(&options.arguments))
}
