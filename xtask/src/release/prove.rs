//! Using a release as someone outside the project would.

use std::{path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use super::{PROGRAM, examples, running::Running};
use crate::shell;

pub(super) fn run(archive: &Path, published: &[&Value]) -> Result<()> {
    let outside = TempDir::new()?;
    let (outside, url) = (outside.path(), format!("file://{}", shell::root().display()));
    let dist = archive.parent().context("no directory")?;
    shell::run(
        Command::new("shasum")
            .args(["-a", "256", "--check", "--quiet", "SHA256SUMS"])
            .current_dir(dist),
    )?;
    shell::run(
        Command::new("tar")
            .arg("-xzf")
            .arg(archive)
            .arg("--strip-components=1")
            .current_dir(outside),
    )?;
    demo(&outside.join(PROGRAM), outside).context("the archive's demo failed")?;

    // Cargo would otherwise take what it built from the checkout, and compile nothing of the clone.
    let own = published
        .iter()
        .filter_map(|package| package["name"].as_str())
        .flat_map(|name| ["--package", name]);
    shell::run(shell::cargo().args(["clean", "--release"]).args(own))?;
    let mut install = shell::cargo_in(outside);
    shell::run(install.args([
        "install",
        "--locked",
        "--git",
        &url,
        PROGRAM,
        "--root",
        "installed",
    ]))?;
    demo(&outside.join("installed/bin").join(PROGRAM), outside)
        .context("the installed demo failed")?;

    examples::prove(published, &url, outside)?;
    println!("outside the checkout, the archive, cargo install and each library's example run");
    Ok(())
}

/// Starts the demo, and calls its shop with the variables that it prints.
fn demo(program: &Path, home: &Path) -> Result<()> {
    let command = || {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", home).current_dir(home);
        command
    };
    let mut serving =
        Running::start(command().args(["serve", "--demo", "--listen", "127.0.0.1:0"]))?;
    let exports = serving.line_after("export ")?;
    let variables = exports.split(' ').filter_map(|pair| pair.split_once('='));
    let products =
        shell::output(command().envs(variables).args(["call", "shop__list_products", "--json"]))?;
    ensure!(
        serde_json::from_str::<Value>(&products)?["status"] == "completed",
        "its shop did not answer"
    );
    Ok(())
}
