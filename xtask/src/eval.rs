//! `cargo xtask eval`: measures the classifier and the search.

use anyhow::Result;

use crate::shell::{self, Passed};

pub(crate) fn run(passed: &Passed) -> Result<()> {
    let mut cargo = shell::cargo();
    // Its arguments are paths, relative to where they were typed.
    cargo.current_dir(std::env::current_dir()?);
    cargo.args(["run", "--quiet", "--release", "--package", "eval", "--"]);
    shell::run(cargo.args(&passed.arguments))
}
