//! `cargo xtask simulate`: the simulation of a held call's life, for longer than CI runs it.

use anyhow::Result;

use crate::shell;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// How many seeded schedules to run.
    #[arg(long, default_value_t = 1_000_000)]
    schedules: u64,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let mut cargo = shell::cargo();
    cargo.args("test --profile bench --package write-gate --test gate simulation".split(' '));
    shell::run(cargo.env("SCHEDULES", options.schedules.to_string()))
}
