//! The data directory, through which commands find the service on this machine.

use std::{
    fs::{self, DirBuilder, File},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};

use crate::files;

/// Where the service keeps its files.
#[derive(Debug, Clone)]
pub struct DataDir(PathBuf);

/// A service that is taking requests.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Running {
    /// Where it listens, as seen from this machine.
    pub url: String,
    /// Its process.
    pub pid: u32,
    /// Whether it shows held calls on the desktop.
    pub notifies: bool,
    /// How often it has been asked to read its configuration again.
    pub reloads: u64,
    /// Why it kept its old configuration the last time.
    pub problem: Option<String>,
}

/// Keeps a [`Running`] true. It ends with the process, however that ends.
#[derive(Debug)]
pub struct Presence {
    _lock: File,
}

impl DataDir {
    /// The directory at `path`, or else the user's own: `~/.local/share/mcp-connector`.
    pub fn at(path: Option<&Path>) -> Result<Self> {
        Ok(Self(match path.filter(|path| *path != "") {
            Some(path) => std::path::absolute(path)?,
            None => {
                let folders = etcetera::choose_base_strategy();
                folders
                    .context("there is no home directory; give --data-dir")?
                    .data_dir()
                    .join("mcp-connector")
            }
        }))
    }

    /// Makes it, for its owner alone, unless it exists.
    pub fn create(&self) -> Result<()> {
        (DirBuilder::new().mode(0o700).recursive(true).create(&self.0))
            .with_context(|| format!("cannot make the data directory {}", self.0.display()))
    }

    /// The directory itself.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The configuration that is read if no other is named.
    pub fn config_file(&self) -> PathBuf {
        self.0.join("config.toml")
    }

    /// The operator's key.
    pub fn operator_key_file(&self) -> PathBuf {
        self.0.join("operator.key")
    }

    /// The key that seals the database.
    pub fn sealing_key_file(&self) -> PathBuf {
        self.0.join("sealing.key")
    }

    /// The key that `init` made for this user's MCP clients.
    pub fn agent_key_file(&self) -> PathBuf {
        self.0.join("agent.key")
    }

    /// The local hosts and ports that `init` allowed, one on each line.
    pub fn allowed_network_file(&self) -> PathBuf {
        self.0.join("allow-network")
    }

    /// Connectors that run a program, on their way from `import` into the sealed database.
    pub fn inbox_file(&self) -> PathBuf {
        self.0.join("import.json")
    }

    /// The log of a service that runs in the background.
    pub fn log_file(&self) -> PathBuf {
        self.0.join("service.log")
    }

    /// The lines of [`DataDir::allowed_network_file`].
    pub fn allowed_network(&self) -> Result<Vec<String>> {
        let text = files::read_if_present(&self.allowed_network_file())?.unwrap_or_default();
        Ok(text.split_whitespace().map(str::to_owned).collect())
    }

    /// Tells commands where the service is.
    pub fn announce(&self, running: &Running) -> Result<Presence> {
        self.create()?;
        files::write_private(&self.0.join("service.json"), serde_json::to_vec(running)?)?;
        let lock = File::create(self.0.join("service.lock"))?;
        lock.lock_shared()?;
        Ok(Presence { _lock: lock })
    }

    /// The service that uses this directory, if it is alive.
    pub fn running(&self) -> Option<Running> {
        // Commands look one at a time, or each would take the other's test for the service's lock.
        let turn = File::open(&self.0).ok()?;
        turn.lock().ok()?;
        File::open(self.0.join("service.lock")).ok()?.try_lock().err()?;
        serde_json::from_slice(&fs::read(self.0.join("service.json")).ok()?).ok()
    }
}
