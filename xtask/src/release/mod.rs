//! `cargo xtask release`: the crates as packages, and the program as an archive.

mod examples;
mod outsider;
mod prove;
mod running;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::shell;

const PROGRAM: &str = "mcp-connector";
const SHELLS: [(&str, &str); 3] =
    [("bash", "mcp-connector.bash"), ("zsh", "_mcp-connector"), ("fish", "mcp-connector.fish")];
const DOCUMENTS: [&str; 4] =
    ["README.md", "CHANGELOG.md", "LICENSE", "packaging/mcp-connector.service"];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Then use the release from outside the checkout: the archive, `cargo install --git`, and
    /// each library as a new project's dependency.
    #[arg(long)]
    prove: bool,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let metadata = shell::metadata()?;
    let packages = metadata["packages"].as_array().context("unexpected cargo metadata")?;
    let published: Vec<_> =
        packages.iter().filter(|package| package["publish"].is_null()).collect();
    let version = check(&published)?;
    let out = shell::target_dir().join("dist");
    if out.exists() {
        fs::remove_dir_all(&out)?;
    }
    fs::create_dir_all(&out)?;

    let names = published.iter().filter_map(|package| package["name"].as_str());
    let selection = names.clone().flat_map(|name| ["--package", name]);
    shell::run(shell::cargo().args(["package", "--locked"]).args(selection))?;
    let mut files: Vec<_> = names.map(|name| format!("{name}-{version}.crate")).collect();
    for file in &files {
        fs::copy(shell::target_dir().join("package").join(file), out.join(file))?;
    }
    let archive = archive(version, &out)?;
    files.extend(archive.file_name().map(|name| name.display().to_string()));
    let sums =
        shell::output(Command::new("shasum").args(["-a", "256"]).args(&files).current_dir(&out))?;
    fs::write(out.join("SHA256SUMS"), sums + "\n")?;
    println!("{PROGRAM} {version} is in {}", out.display());
    if options.prove { prove::run(&archive, &published) } else { Ok(()) }
}

/// The version, once it is sure to be that of every crate, of the changelog and of this commit.
fn check<'a>(published: &[&'a Value]) -> Result<&'a str> {
    let git = |arguments: &[&str]| {
        shell::output(Command::new("git").args(arguments).current_dir(shell::root()))
    };
    let changes = git(&["status", "--porcelain"])?;
    ensure!(changes.is_empty(), "commit these first:\n{changes}");
    let version =
        published.first().and_then(|package| package["version"].as_str()).context("no crates")?;
    for package in published {
        ensure!(package["version"] == version, "{} is not at {version}", package["name"]);
    }
    let changelog = fs::read_to_string(shell::root().join("CHANGELOG.md"))?;
    let newest = changelog.lines().find_map(|line| line.strip_prefix("## ")?.split(' ').next());
    ensure!(newest == Some(version), "CHANGELOG.md must begin with a section for {version}");
    let tag = format!("v{version}");
    let is_free = git(&["tag", "--list", &tag])?.is_empty()
        || !git(&["tag", "--list", &tag, "--points-at=HEAD"])?.is_empty();
    ensure!(is_free, "{tag} names another commit; raise the version");
    Ok(version)
}

fn archive(version: &str, out: &Path) -> Result<PathBuf> {
    shell::run(shell::cargo().args(["build", "--release", "--locked", "--package", PROGRAM]))?;
    let program = shell::target_dir().join("release").join(PROGRAM);
    let host = shell::output(Command::new("rustc").args(["--print", "host-tuple"]))?;
    let name = format!("{PROGRAM}-{version}-{host}");
    let staged = out.join(&name);
    fs::create_dir_all(staged.join("completions"))?;
    fs::copy(&program, staged.join(PROGRAM))?;
    for (kind, file) in SHELLS {
        let script = shell::output(Command::new(&program).args(["completions", kind]))?;
        fs::write(staged.join("completions").join(file), script + "\n")?;
    }
    for document in DOCUMENTS.map(Path::new) {
        fs::copy(
            shell::root().join(document),
            staged.join(document.file_name().unwrap_or_default()),
        )?;
    }
    let archive = out.join(format!("{name}.tar.gz"));
    shell::run(Command::new("tar").arg("-czf").arg(&archive).arg("-C").arg(out).arg(&name))?;
    fs::remove_dir_all(staged)?;
    Ok(archive)
}
