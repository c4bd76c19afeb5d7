//! `cargo xtask upgrade`: upgrades from the released program, on both databases.

use std::{
    env, fs,
    path::{self, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use crate::{postgres, shell};

/// The commit of 0.1.0, which stores format 1.
const RELEASE: &str = "75022be";

/// The tests that need the released program.
pub(crate) const TESTS: &str = "upgrade::released";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The released program [default: built from the repository's history]
    #[arg(long, value_name = "PATH")]
    old: Option<PathBuf>,
}

pub(crate) fn run(Options { old }: &Options) -> Result<()> {
    let old = match old {
        Some(old) => path::absolute(old)?,
        None => build_release()?,
    };
    let mut cargo = shell::cargo();
    cargo.args(["test", "--workspace", "--test=e2e", "--", "--ignored", TESTS]);
    postgres::run_beside(cargo.env("MCP_CONNECTOR_RELEASED", old))
}

fn build_release() -> Result<PathBuf> {
    let source = shell::target_dir().join(RELEASE);
    fs::create_dir_all(&source)?;
    let archive = source.join("source.tar");
    let mut git = Command::new("git");
    git.current_dir(shell::root()).args(["archive", RELEASE, "--output"]).arg(&archive);
    shell::run(&mut git).with_context(|| format!("this needs a clone with {RELEASE}, or --old"))?;
    shell::run(Command::new("tar").current_dir(&source).arg("-xf").arg(&archive))?;
    // It has a build directory of its own, since its program has the same name as ours.
    let mut cargo = shell::cargo();
    cargo.current_dir(&source).env("CARGO_TARGET_DIR", source.join("target"));
    shell::run(cargo.args(["build", "--locked", "--package=mcp-connector"]))?;
    Ok(source.join(format!("target/debug/mcp-connector{}", env::consts::EXE_SUFFIX)))
}
