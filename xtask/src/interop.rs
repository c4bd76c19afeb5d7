//! `cargo xtask interop`: the tests that need real peers. They are the ignored ones.

use anyhow::Result;

use crate::{browser, conformance, peers, postgres, shell};

#[derive(clap::Args, Default)]
pub(crate) struct Options {
    /// Run only the tests whose names contain this.
    filter: Option<String>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let peers = peers::install()?;
    peers.lint()?;
    let mut cargo = shell::cargo();
    cargo.args(["test", "--workspace", "--tests", "--", "--ignored"]).args(&options.filter);
    cargo.args(["--skip", conformance::SERVER_TESTS]);
    cargo.env(browser::VARIABLE, browser::find_or_install()?);
    postgres::run_beside(cargo.env(peers::DIR_VARIABLE, peers.dir()))
}
