//! Measures the classifier and the search.

use std::path::{PathBuf, absolute};

use crate::shell;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The directory with tools.jsonl, hard-tools.jsonl and search-queries.jsonl.
    dir: PathBuf,
    /// List the mistakes on the development part. Those on the held-out part are never shown.
    #[arg(long)]
    misses: bool,
}

pub(crate) fn run(options: &Options) -> anyhow::Result<()> {
    let mut cargo = shell::cargo();
    cargo.args(["run", "--quiet", "--release", "--package", "eval", "--"]);
    shell::run(cargo.arg(absolute(&options.dir)?).args(options.misses.then_some("--misses")))
}
