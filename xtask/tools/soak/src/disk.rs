//! A small disk that can be filled.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, ensure};

/// A file system in memory, mounted for as long as this lives.
pub(crate) struct Disk(PathBuf);

impl Disk {
    pub(crate) fn mount(at: &Path) -> Result<Self> {
        let mut mount = Command::new("mount");
        let status = mount.args(["-t", "tmpfs", "-o", "size=512m", "soak"]).arg(at).status()?;
        ensure!(status.success(), "cannot mount a disk to fill");
        Ok(Self(at.to_owned()))
    }

    pub(crate) fn fill(&self) -> Result<()> {
        let mut ballast = io::BufWriter::with_capacity(1 << 20, File::create(self.ballast())?);
        match io::copy(&mut io::repeat(0), &mut ballast) {
            Err(error) if error.kind() != ErrorKind::StorageFull => Err(error.into()),
            _ => Ok(()),
        }
    }

    pub(crate) fn free(&self) -> Result<()> {
        Ok(fs::remove_file(self.ballast())?)
    }

    fn ballast(&self) -> PathBuf {
        self.0.join("ballast")
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        // The mount ends with this process's namespace in any case.
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}
