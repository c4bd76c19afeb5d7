//! Has the linker put together the code that starting and ordinary calls run.
//!
//! That is a small part of the program, but Linux maps a file in pieces of 64 KiB or more.
//! Scattered, it keeps most of the rest resident too. `cargo xtask bench layout` lists its symbols
//! by prefix, those of starting first. A list that is out of date costs only memory.

use std::{env, fs, io, path::Path, process::Command};

const PREFIXES: &str = include_str!("hot-symbols.txt");

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=hot-symbols.txt");
    if variable("PROFILE") != "release" || variable("CARGO_CFG_TARGET_OS") != "linux" {
        return Ok(());
    }
    let groups: String = PREFIXES.split("\n\n").map(input_sections).collect();
    let script = Path::new(&variable("OUT_DIR")).join("hot.ld");
    fs::write(&script, format!("SECTIONS {{ .text.hot : {{ {groups} }} }} INSERT BEFORE .text;"))?;
    let argument = format!("-T{}", script.display());
    if links_with(&argument)? {
        println!("cargo::rustc-link-arg-bins={argument}");
    } else {
        println!("cargo::warning=this linker takes no script, so more code will be resident");
    }
    Ok(())
}

/// LLD and GNU ld read such a script; gold does not.
fn links_with(argument: &str) -> io::Result<bool> {
    let out = variable("OUT_DIR");
    fs::write(Path::new(&out).join("probe.rs"), "fn main() {}")?;
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.current_dir(out).args(["probe.rs", "--target", &variable("TARGET")]);
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    Ok(rustc.arg(format!("-Clink-arg={argument}")).output()?.status.success())
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

fn input_sections(group: &str) -> String {
    let patterns =
        group.lines().map(|prefix| format!(".text.{prefix}* .text.unlikely.{prefix}*\n"));
    format!("*({})\n", patterns.collect::<String>())
}
