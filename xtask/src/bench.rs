//! `cargo xtask bench`: the gateway beside nginx, and its client beside rmcp.

use std::process::Command;

use anyhow::Result;

use crate::shell::{self, Passed};

pub(crate) fn run(passed: &Passed) -> Result<()> {
    // One at a time, so that the gateway has exactly the features of a user's build.
    for (package, profile) in [("mcp-connector", "release"), ("bench", "bench")] {
        shell::run(shell::cargo().args(["build", "--profile", profile, "--package", package]))?;
    }
    shell::run(Command::new(shell::target_dir().join("release/bench")).args(&passed.arguments))
}
