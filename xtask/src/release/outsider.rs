//! A new project that gets one library by git URL, and has that library's example as its program.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::shell;

/// Builds the project in `parent`, and returns its program. None if `package` has no example.
pub(super) fn build(package: &Value, url: &str, parent: &Path) -> Result<Option<PathBuf>> {
    let mut targets = package["targets"].as_array().into_iter().flatten();
    let Some(example) = targets.find(|target| target["kind"][0] == "example") else {
        return Ok(None);
    };
    let name = package["name"].as_str().context("no name")?;
    let source = fs::read_to_string(example["src_path"].as_str().context("no path")?)?;
    let mut manifest = format!(
        "[package]\nname = 'uses-{name}'\nedition = '2024'\n[profile.dev]\ndebug = false\n\
         [dependencies]\n{name} = {{ git = '{url}' }}\n"
    );
    let mut added = Vec::new();
    // A crate that is also a development dependency comes last, with the features of that.
    for dependency in package["dependencies"].as_array().into_iter().flatten().rev() {
        let used = dependency["name"].as_str().context("no name")?;
        if source.contains(&format!("{}::", used.replace('-', "_"))) && !added.contains(&used) {
            added.push(used);
            let from = if dependency["path"].is_string() {
                format!("git = '{url}'")
            } else {
                format!("version = {}", dependency["req"])
            };
            let (features, defaults) =
                (&dependency["features"], &dependency["uses_default_features"]);
            manifest += &format!(
                "{used} = {{ {from}, features = {features}, default-features = {defaults} }}\n"
            );
        }
    }
    let program = format!("uses-{name}");
    let project = parent.join(&program);
    fs::create_dir_all(project.join("src"))?;
    fs::write(project.join("Cargo.toml"), manifest)?;
    fs::write(project.join("src/main.rs"), source)?;
    shell::run(shell::cargo_in(&project).args(["build", "--quiet"]))?;
    Ok(Some(shell::target_dir().join("debug").join(program)))
}
