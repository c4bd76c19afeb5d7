//! `cargo xtask soak`: crashes the service under load and audits its promises.

mod sabotage;

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use crate::{postgres, shell};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// How many times to kill a process in each set-up.
    #[arg(long, default_value_t = 200)]
    kills: u32,
    /// Decides the faults, and what each agent asks for.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Run one set-up in place of both.
    #[arg(long)]
    only: Option<Setup>,
    /// Leave out the full disk, which needs Linux and the right to make a mount namespace.
    #[arg(long)]
    no_full_disk: bool,
    /// Leave out the end of the month, which needs Linux and libfaketime.
    #[arg(long)]
    no_month_end: bool,
    /// Test the auditor: break each promise in a copy of the source, and see that it is caught.
    #[arg(long, conflicts_with_all = ["kills", "only"])]
    sabotage: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Setup {
    /// One process on SQLite.
    Sqlite,
    /// Three replicas on PostgreSQL.
    Postgres,
}

impl Options {
    /// A run that meets every kind of fault once.
    pub(crate) const SHORT: Self = Self {
        kills: 10,
        seed: 1,
        only: None,
        no_full_disk: false,
        no_month_end: false,
        sabotage: false,
    };
}

pub(crate) fn run(options: &Options) -> Result<()> {
    shell::build("soak")?;
    if options.sabotage {
        return sabotage::run(&Options {
            seed: options.seed,
            no_full_disk: true,
            ..Options::SHORT
        });
    }
    let binary = program(&shell::target_dir(), "mcp-connector");
    for setup in [Setup::Sqlite, Setup::Postgres] {
        if options.only.is_none_or(|only| only == setup) {
            shell::run(&mut command(options, setup, &binary)?)?;
        }
    }
    Ok(())
}

fn command(options: &Options, setup: Setup, binary: &Path) -> Result<Command> {
    let soak = program(&shell::target_dir(), "soak");
    let mut command = Command::new(&soak);
    if !options.no_full_disk {
        command = with_own_mounts()?;
        command.arg(soak).arg("--full-disk");
    }
    command.args([format!("--kills={}", options.kills), format!("--seed={}", options.seed)]);
    command.arg("--binary").arg(binary);
    if setup == Setup::Postgres {
        command.arg("--postgres").arg(postgres::programs()?);
    }
    if !options.no_month_end {
        command.arg("--faketime").arg(faketime()?);
    }
    Ok(command)
}

/// The machine's own libfaketime, or else conda-forge's, which is installed under `target`.
fn faketime() -> Result<PathBuf> {
    const LIBRARY: &str = "faketime/libfaketimeMT.so.1";
    let prefix = shell::target_dir().join("faketime");
    let debian = Path::new("/usr/lib").join(format!("{}-linux-gnu", env::consts::ARCH));
    let (own, installed) = (debian.join(LIBRARY), prefix.join("lib").join(LIBRARY));
    if own.exists() {
        return Ok(own);
    }
    if !installed.exists() {
        let mut micromamba = Command::new("micromamba");
        micromamba.args(["create", "--yes", "--quiet", "--override-channels", "-c", "conda-forge"]);
        shell::run(micromamba.arg("--prefix").arg(prefix).arg("libfaketime"))
            .context("install libfaketime or micromamba, or pass --no-month-end")?;
    }
    Ok(installed)
}

/// `unshare`, ready for a program whose mounts nothing else can see.
fn with_own_mounts() -> Result<Command> {
    let is_root = shell::output(Command::new("id").arg("-u"))? == "0";
    let unshare = || {
        let mut command = Command::new("unshare");
        command.arg("--mount");
        if !is_root {
            command.args(["--map-current-user", "--keep-caps"]);
        }
        command
    };
    let works = shell::output(unshare().arg("true")).is_ok();
    ensure!(works, "cannot make a mount namespace for the full disk; pass --no-full-disk");
    Ok(unshare())
}

fn program(target: &Path, name: &str) -> PathBuf {
    target.join("debug").join(name).with_extension(env::consts::EXE_EXTENSION)
}
