//! Copies of the files that `init` changed, and the way back.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use mcp_proto::Digest;
use serde::{Deserialize, Serialize};

use super::ClientFile;
use crate::{DataDir, files};

/// The changes that have not been undone, oldest first.
///
/// The copies hold secrets, so they lie in the data directory and not in someone's repository.
pub(crate) struct Backups {
    index: PathBuf,
    changes: Vec<Change>,
}

#[derive(Serialize, Deserialize)]
struct Change {
    file: PathBuf,
    copy: PathBuf,
    written: Digest,
}

impl Backups {
    pub(crate) fn open(data: &DataDir) -> Result<Self> {
        let index = data.path().join("client-backups/index.json");
        let changes =
            serde_json::from_str(files::read_if_present(&index)?.as_deref().unwrap_or("[]"))
                .with_context(|| format!("{} is damaged", index.display()))?;
        Ok(Self { index, changes })
    }

    /// Copies the file as it is on disk, then saves `changed` over it. Returns the copy's path.
    pub(crate) fn save(&mut self, changed: &ClientFile) -> Result<PathBuf> {
        let (file, text) = (changed.path(), changed.text());
        let original = fs::read(file)?;
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let copy = self.index.with_file_name(format!("{}-{name}", self.changes.len() + 1));
        fs::create_dir_all(self.index.with_file_name(""))?;
        files::write_private(&copy, original)?;
        self.changes.push(Change {
            file: file.into(),
            copy: copy.clone(),
            written: Digest::of([&text]),
        });
        self.record()?;
        files::rewrite(file, text)?;
        Ok(copy)
    }

    /// Undoes the newest change, and returns the file that it was made to.
    pub(crate) fn undo_one(&mut self) -> Result<Option<PathBuf>> {
        let Some(change) = self.changes.pop() else { return Ok(None) };
        match fs::read(&change.file) {
            Ok(now) if Digest::of([&now]) == change.written => {
                files::rewrite(&change.file, fs::read(&change.copy)?)?;
            }
            Ok(_) => merge(&change.copy, &change.file)?,
            Err(_) => {
                fs::create_dir_all(change.file.with_file_name(""))?;
                files::write_private(&change.file, fs::read(&change.copy)?)?;
            }
        }
        self.record()?;
        fs::remove_file(change.copy)?;
        Ok(Some(change.file))
    }

    fn record(&self) -> Result<()> {
        files::write_private(&self.index, serde_json::to_vec_pretty(&self.changes)?)
    }
}

/// Puts the servers of `copy` back into a file that has been edited since, and keeps those edits.
fn merge(copy: &Path, file: &Path) -> Result<()> {
    let (before, now) = (ClientFile::read(copy)?, ClientFile::read(file)?);
    now.entries()
        .iter()
        .filter(|entry| entry.name == super::OUR_NAME)
        .for_each(|ours| now.remove(ours));
    before.entries().iter().for_each(|entry| now.add(entry));
    files::rewrite(file, now.text())
}
