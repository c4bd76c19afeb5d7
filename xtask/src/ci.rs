//! `cargo xtask ci`: every check that a change must pass.

use std::{process::Command, time::Instant};

use anyhow::{Context, Result, ensure};

use crate::{conformance, fuzz, graph, interop, shell, soak};

type Step = fn() -> Result<()>;

/// Cheapest first, so that a failure comes early.
const STEPS: &[(&str, Step)] = &[
    ("fmt", || cargo("fmt --all --check")),
    ("graph", graph::check),
    ("deny", deny),
    ("clippy", || cargo("clippy --locked --workspace --all-targets -- -D warnings")),
    ("fuzz-targets", fuzz::check),
    ("doc", doc),
    ("test", || cargo("test --locked --workspace --no-fail-fast")),
    ("interop", || interop::run(&interop::Options::default())),
    ("conformance", || conformance::run(&conformance::Options::default())),
    ("soak", || soak::run(&soak::Options::SHORT)),
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Run only these steps.
    #[arg(value_parser = STEPS.iter().map(|(name, _)| *name).collect::<Vec<_>>())]
    steps: Vec<String>,
}

pub(crate) fn run(Options { steps }: &Options) -> Result<()> {
    for (name, step) in STEPS {
        if steps.is_empty() || steps.iter().any(|wanted| wanted == name) {
            eprintln!("==> {name}");
            let began = Instant::now();
            step().with_context(|| format!("the step `{name}` failed"))?;
            eprintln!("==> {name} passed in {} s", began.elapsed().as_secs());
        }
    }
    Ok(())
}

fn cargo(arguments: &str) -> Result<()> {
    shell::run(shell::cargo().args(arguments.split(' ')))
}

fn doc() -> Result<()> {
    let arguments = ["doc", "--locked", "--workspace", "--no-deps", "--lib"];
    shell::run(shell::cargo().args(arguments).env("RUSTDOCFLAGS", "-D warnings"))
}

/// Advisories are left to a scheduled job: they need the internet, and change without the code.
fn deny() -> Result<()> {
    let prefix = shell::target_dir().join("cargo-deny");
    let mut program = "cargo-deny".into();
    if shell::output(Command::new(&program).arg("--version")).is_err() {
        program = prefix.join("bin/cargo-deny");
        if !program.exists() && shell::conda_install(&prefix, "cargo-deny").is_err() {
            shell::run(
                shell::cargo().args(["install", "--locked", "cargo-deny", "--root"]).arg(&prefix),
            )?;
        }
        ensure!(program.exists(), "cargo-deny could not be installed");
    }
    let mut deny = Command::new::<std::path::PathBuf>(program);
    shell::run(deny.current_dir(shell::root()).args(["check", "licenses", "bans", "sources"]))
}
