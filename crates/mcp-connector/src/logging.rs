//! Logs, on standard error.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, ensure};
use tracing::{Level, Metadata, level_filters::LevelFilter};
use tracing_subscriber::{
    filter::{Targets, filter_fn},
    fmt,
    prelude::*,
};

use crate::config::{Config, LogFormat};

/// How the names of this program's own crates begin.
const OUR_TARGETS: [&str; 3] = ["connector_", "mcp_", "write_gate"];

pub(crate) fn start(config: &Config) -> Result<()> {
    let logs = tracing_subscriber::registry().with(filter(config)?).with(filter_fn(is_vetted));
    let lines = fmt::layer().with_writer(io::stderr);
    match config.log_format {
        LogFormat::Text => {
            logs.with(lines.with_target(false).with_ansi(io::stderr().is_terminal())).init();
        }
        LogFormat::Json => logs.with(lines.json().flatten_event(true)).init(),
    }
    Ok(())
}

pub(crate) fn filter(config: &Config) -> Result<Targets> {
    let wanted = config.log.as_deref().unwrap_or("info").replace(' ', "");
    let directives: Vec<_> = wanted.split(',').filter(|it| !it.is_empty()).collect();
    // A misspelt level would be read as a crate's name, and silence everything.
    for word in directives.iter().filter(|directive| !directive.contains('=')) {
        ensure!(
            word.parse::<LevelFilter>().is_ok() || is_ours(word),
            "log: {word:?} is not one of error, warn, info, debug and off"
        );
    }
    directives.join(",").parse().context("log")
}

/// Below a warning, libraries log frames, headers and statements, which may hold secrets.
fn is_vetted(event: &Metadata<'_>) -> bool {
    *event.level() <= Level::WARN || is_ours(event.target())
}

fn is_ours(target: &str) -> bool {
    OUR_TARGETS.iter().any(|ours| target.starts_with(ours))
}
