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
    /// Measure nothing, but fit the classifier's word weights to tools.jsonl and write them here.
    #[arg(long, value_name = "FILE")]
    fit: Option<PathBuf>,
}

pub(crate) fn run(options: &Options) -> anyhow::Result<()> {
    let mut cargo = shell::cargo();
    cargo.args(["run", "--quiet", "--release", "--package", "eval", "--"]);
    if let Some(file) = &options.fit {
        cargo.arg("--fit").arg(absolute(file)?);
    }
    shell::run(cargo.arg(absolute(&options.dir)?).args(options.misses.then_some("--misses")))
}
