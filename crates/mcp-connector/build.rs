//! Has the linker put together the code that starting and ordinary calls run.
//!
//! That is a small part of the program, but Linux maps a file in pieces of 64 KiB or more.
//! Scattered, it keeps most of the rest resident too. `cargo xtask bench layout` lists its symbols
//! by prefix, those of starting first. A list that is out of date costs only memory.

use std::{env, fs, io, path::Path};

const PREFIXES: &str = include_str!("hot-symbols.txt");

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=hot-symbols.txt");
    let variable = |name| env::var(name).unwrap_or_default();
    // LLD and GNU ld read such a script, and a linker of someone's own choice may not.
    let has_usual_linker = variable("TARGET").ends_with("-linux-gnu")
        && variable("RUSTC_LINKER").is_empty()
        && !variable("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if variable("PROFILE") == "release" && has_usual_linker {
        let groups: String = PREFIXES.split("\n\n").map(input_sections).collect();
        let script = Path::new(&variable("OUT_DIR")).join("hot.ld");
        fs::write(
            &script,
            format!("SECTIONS {{ .text.hot : {{ {groups} }} }} INSERT BEFORE .text;"),
        )?;
        println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    }
    Ok(())
}

fn input_sections(group: &str) -> String {
    let patterns =
        group.lines().map(|prefix| format!(".text.{prefix}* .text.unlikely.{prefix}*\n"));
    format!("*({})\n", patterns.collect::<String>())
}
