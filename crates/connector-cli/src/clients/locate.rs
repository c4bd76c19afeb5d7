//! Where clients keep their lists.

use std::path::{Path, PathBuf};

use anyhow::Result;
use etcetera::BaseStrategy;

/// The files of Claude Code, Claude Desktop, Cursor and VS Code, for this user and `project`.
pub(crate) fn installed(project: &Path) -> Result<Vec<PathBuf>> {
    let folders = etcetera::choose_base_strategy()?;
    let home = folders.home_dir();
    let applications = if cfg!(target_os = "macos") {
        home.join("Library/Application Support")
    } else {
        folders.config_dir()
    };
    let claude = std::env::var_os("CLAUDE_CONFIG_DIR").map_or(home.into(), PathBuf::from);
    let candidates = [
        claude.join(".claude.json"),
        applications.join("Claude/claude_desktop_config.json"),
        home.join(".cursor/mcp.json"),
        applications.join("Code/User/mcp.json"),
        applications.join("Code/User/settings.json"),
        applications.join("Code - Insiders/User/mcp.json"),
        project.join(".mcp.json"),
        project.join(".cursor/mcp.json"),
        project.join(".vscode/mcp.json"),
    ];
    let mut found: Vec<PathBuf> = Vec::new();
    for path in candidates.into_iter().filter(|path| path.is_file()) {
        // The project may be the home folder, and one client's file a link to another's.
        if !found.iter().any(|seen| seen.canonicalize().ok() == path.canonicalize().ok()) {
            found.push(path);
        }
    }
    Ok(found)
}
