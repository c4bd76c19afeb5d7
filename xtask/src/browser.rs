//! Finds the browser that the console is tested in.

use std::{env, path::PathBuf, process::Command};

use anyhow::{Context, Result};

use crate::shell;

/// Names a Chromium or Chrome to use in place of the one on `PATH`.
pub(crate) const VARIABLE: &str = "MCP_CONNECTOR_BROWSER";

const NAMES: [&str; 3] = ["chromium", "chromium-browser", "google-chrome"];

/// The browser's path. If there is none, Debian's is installed.
pub(crate) fn find_or_install() -> Result<PathBuf> {
    if let Some(found) = env::var_os(VARIABLE).map(PathBuf::from).or_else(on_path) {
        return Ok(found);
    }
    let missing = || format!("install Chromium, or name a browser in {VARIABLE}");
    for args in [&["update"][..], &["install", "--yes", "--no-install-recommends", "chromium"]] {
        let mut apt = Command::new("apt-get");
        shell::run(apt.env("DEBIAN_FRONTEND", "noninteractive").arg("-qq").args(args))
            .with_context(missing)?;
    }
    on_path().with_context(missing)
}

fn on_path() -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    env::split_paths(&path).flat_map(|dir| NAMES.map(|name| dir.join(name))).find(|it| it.is_file())
}
