//! Fuzzes the parsers with libFuzzer.

use std::{fs, path::PathBuf, process::Command};

use anyhow::Result;

use crate::shell;

const CARGO_FUZZ_VERSION: &str = "0.13.2";

/// An input that takes this long has found a loop or a cost that is not linear.
const SECONDS_PER_INPUT: u32 = 20;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The targets to run, one after another. By default, all.
    targets: Vec<String>,
    /// How long each runs.
    #[arg(long, default_value_t = 300, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    /// Only check that the targets are formatted, compile and pass clippy.
    #[arg(long, conflicts_with_all = ["targets", "seconds"])]
    check: bool,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    if options.check {
        return check();
    }
    let program = install()?;
    let cargo_fuzz = || {
        let mut command = Command::new(&program);
        command.current_dir(shell::root());
        command
    };
    let mut targets = options.targets.clone();
    if targets.is_empty() {
        targets.extend(shell::output(cargo_fuzz().arg("list"))?.lines().map(str::to_owned));
    }
    for target in targets {
        let (corpus, seeds) = (format!("fuzz/corpus/{target}"), format!("fuzz/seeds/{target}"));
        fs::create_dir_all(shell::root().join(&corpus))?;
        // Sanitizers need a nightly compiler, and these crates have no unsafe code to check.
        shell::run(
            cargo_fuzz()
                .args(["run", "--sanitizer=none", &target, &corpus, &seeds, "--"])
                .arg(format!("-max_total_time={}", options.seconds))
                .arg(format!("-timeout={SECONDS_PER_INPUT}"))
                .args(["-rss_limit_mb=1024", "-print_final_stats=1"]),
        )?;
    }
    Ok(())
}

/// Checks the targets without building libFuzzer.
pub(crate) fn check() -> Result<()> {
    let manifest = ["--manifest-path", "fuzz/Cargo.toml"];
    shell::run(shell::cargo().args(["fmt", "--check"]).args(manifest))?;
    let lint = ["--locked", "--no-default-features", "--", "--deny", "warnings"];
    shell::run(shell::cargo().arg("clippy").args(manifest).args(lint))
}

fn install() -> Result<PathBuf> {
    let root = shell::target_dir().join("tools");
    let program = root.join("bin").join(format!("cargo-fuzz{}", std::env::consts::EXE_SUFFIX));
    if !program.exists() {
        let install = ["install", "cargo-fuzz", "--locked", "--debug", "--version"];
        shell::run(shell::cargo().args(install).arg(CARGO_FUZZ_VERSION).arg("--root").arg(&root))?;
    }
    Ok(program)
}
