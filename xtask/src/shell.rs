//! Running other programs.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

/// Arguments that a task hands to another program, `--help` among them.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub(crate) struct Passed {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    pub(crate) arguments: Vec<String>,
}

/// The repository's top directory.
pub(crate) fn root() -> PathBuf {
    let xtask = env::var_os("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into());
    Path::new(&xtask).ancestors().nth(1).unwrap_or(Path::new(".")).to_owned()
}

/// Where Cargo builds.
pub(crate) fn target_dir() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// The Cargo that runs this task, in the repository's top directory.
pub(crate) fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(root());
    // These describe xtask. Build scripts that watch them would compile everything again.
    let inherited = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    for name in inherited
        .filter(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    cargo
}

/// Cargo in another project. Only the build directory is shared, to spare compiling again.
pub(crate) fn cargo_in(directory: &Path) -> Command {
    let mut cargo = cargo();
    cargo.current_dir(directory).env("CARGO_TARGET_DIR", target_dir());
    cargo
}

/// Runs `command` and fails unless it succeeds.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| cannot_start(command))?;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(())
}

/// Like [`run`], and returns what it printed.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| cannot_start(command))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} ended with {}: {complaint}", output.status);
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}

/// What Cargo knows of the workspace's own packages.
pub(crate) fn metadata() -> Result<serde_json::Value> {
    Ok(serde_json::from_str(&output(cargo().args([
        "metadata",
        "--no-deps",
        "--format-version=1",
    ]))?)?)
}

/// Installs a conda-forge package under `prefix`.
pub(crate) fn conda_install(prefix: &Path, package: &str) -> Result<()> {
    let mut micromamba = Command::new("micromamba");
    micromamba.args(["create", "--yes", "--quiet", "--override-channels", "-c", "conda-forge"]);
    run(micromamba.arg("--prefix").arg(prefix).arg(package))
}

fn cannot_start(command: &Command) -> String {
    format!("cannot start {}; is it installed?", command.get_program().display())
}

/// Builds `program` and the gateway. Naming a test gives them the features of a test run, so that
/// nothing is compiled a second time.
pub(crate) fn build(program: &str) -> Result<()> {
    let arguments = ["build", "--quiet", "--workspace", "--test=e2e", "--bin=mcp-connector"];
    run(cargo().args(arguments).args(["--bin", program]))
}
