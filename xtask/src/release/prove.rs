//! Using a release as someone outside the project would.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use super::PROGRAM;
use crate::shell;

const TOOL: &str = r#"{"name": "delete_note", "inputSchema": {"type": "object"}}"#;

/// The standard input of the examples that need no server or file. The others are only built.
fn input_of(package: &str) -> Option<String> {
    match package {
        "classifier" => Some(format!(r#"{{"tools": [{TOOL}]}}"#)),
        "mcp-proto" => Some(TOOL.into()),
        "write-gate" => Some("y\n".into()),
        "connector-service" | "connector-store" | "metering" => Some(String::new()),
        _ => None,
    }
}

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
    let mut install = cargo_in(outside);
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

    for package in published {
        example(package, &url, outside)
            .with_context(|| format!("the example of {} failed", package["name"]))?;
    }
    println!("outside the checkout, the archive and cargo install run, and each library builds");
    Ok(())
}

/// Only the build directory is shared, to spare compiling the dependencies again.
fn cargo_in(directory: &Path) -> Command {
    let mut cargo = shell::cargo();
    cargo.current_dir(directory).env("CARGO_TARGET_DIR", shell::target_dir());
    cargo
}

/// Starts the demo, and calls its shop with the variables that it prints.
fn demo(program: &Path, home: &Path) -> Result<()> {
    let command = || {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", home).current_dir(home);
        command
    };
    let mut serving = command()
        .args(["serve", "--demo", "--listen", "127.0.0.1:0"])
        .stdout(Stdio::piped())
        .spawn()?;
    let mut printed = BufReader::new(serving.stdout.take().context("no output")?).lines();
    let exports =
        printed.find_map(|line| Some(line.ok()?.trim().strip_prefix("export ")?.to_owned()));
    let variables =
        exports.iter().flat_map(|line| line.split(' ')).filter_map(|pair| pair.split_once('='));
    let products =
        shell::output(command().envs(variables).args(["call", "shop__list_products", "--json"]));
    serving.kill()?;
    serving.wait()?;
    ensure!(
        serde_json::from_str::<Value>(&products?)?["status"] == "completed",
        "its shop did not answer"
    );
    Ok(())
}

/// Takes a library's example as the program of a new project, which gets it by git URL.
fn example(package: &Value, url: &str, outside: &Path) -> Result<()> {
    let mut targets = package["targets"].as_array().into_iter().flatten();
    let Some(example) = targets.find(|target| target["kind"][0] == "example") else {
        return Ok(());
    };
    let name = package["name"].as_str().context("no name")?;
    let source = fs::read_to_string(example["src_path"].as_str().context("no path")?)?;
    let mut manifest = format!(
        "[package]\nname = 'uses-{name}'\nedition = '2024'\n[profile.dev]\ndebug = false\n[dependencies]\n{name} = {{ git = '{url}' }}\n"
    );
    let mut added = Vec::new();
    // A crate that is also a development dependency comes last, with the features of that.
    for dependency in package["dependencies"].as_array().into_iter().flatten().rev() {
        let used = dependency["name"].as_str().context("no name")?;
        if source.contains(&format!("{}::", used.replace('-', "_"))) && !added.contains(&used) {
            added.push(used);
            let from = if dependency["path"].is_string() {
                format!("git = '{url}'")
            } else {
                format!("version = {}", dependency["req"])
            };
            manifest += &format!("{used} = {{ {from}, features = {} }}\n", dependency["features"]);
        }
    }
    let project = outside.join(format!("uses-{name}"));
    fs::create_dir_all(project.join("src"))?;
    fs::write(project.join("Cargo.toml"), manifest)?;
    fs::write(project.join("src/main.rs"), source)?;
    let Some(input) = input_of(name) else {
        return shell::run(cargo_in(&project).args(["build", "--quiet"]));
    };
    fs::write(project.join("input"), input)?;
    shell::run(
        cargo_in(&project).args(["run", "--quiet"]).stdin(fs::File::open(project.join("input"))?),
    )
}
