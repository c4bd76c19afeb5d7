//! Where a database is.

use std::{
    fmt,
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use sqlx::postgres::PgConnectOptions;
use tokio::time::{Instant, sleep};

use crate::{Error, Keyring};

/// A killed process keeps its lock until the system has taken it down.
const LOCK_WAIT: Duration = Duration::from_secs(2);

/// Where a database is. It prints without its password.
#[derive(Clone)]
pub struct Location(pub(crate) Place);

#[derive(Clone)]
pub(crate) enum Place {
    Sqlite(PathBuf),
    Postgres {
        server: Box<PgConnectOptions>,
        /// The URL says that a pooler is in between.
        is_pooled: bool,
    },
}

impl Location {
    /// The SQLite database in a data directory.
    pub fn directory(directory: impl AsRef<Path>) -> Self {
        Self::file(directory.as_ref().join("store.db"))
    }

    /// A SQLite file, such as a backup.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self(Place::Sqlite(path.into()))
    }

    /// A `postgres://` or `sqlite:` URL.
    pub fn url(url: &str) -> Result<Self, Error> {
        match url.trim().split_once(':') {
            Some(("postgres" | "postgresql", _)) => match url.trim().parse() {
                Ok(options) => {
                    let is_pooled = url.contains("statement-cache-capacity=0");
                    Ok(Self(Place::Postgres { server: Box::new(options), is_pooled }))
                }
                Err(error) => Err(Error::Url(error.to_string())),
            },
            Some(("sqlite", path)) if !path.contains(":memory:") && !path.contains('?') => {
                Ok(Self::file(path.strip_prefix("//").unwrap_or(path)))
            }
            _ => Err(Error::Url("expected postgres://USER@HOST/DATABASE or sqlite:FILE".into())),
        }
    }

    /// The SQLite file, if that is what it is.
    pub fn path(&self) -> Option<&Path> {
        match &self.0 {
            Place::Sqlite(path) => Some(path),
            Place::Postgres { .. } => None,
        }
    }

    /// The same, with connections that show PostgreSQL which key they would rotate to.
    pub(crate) fn announcing(&self, keys: &Keyring) -> Self {
        match self.0.clone() {
            Place::Postgres { server, is_pooled } => {
                let server = Box::new(server.application_name(&announcement(keys)));
                Self(Place::Postgres { server, is_pooled })
            }
            place => Self(place),
        }
    }

    /// Keeps other processes from a SQLite database, which is made if need be, until the result
    /// is dropped.
    pub(crate) async fn lock(&self) -> Result<Option<File>, Error> {
        let Some(path) = self.path() else { return Ok(None) };
        if let Some(directory) = path.parent() {
            let mut builder = fs::DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
            builder.recursive(true).create(directory).map_err(Error::file(directory))?;
        }
        let lock_path = beside(path, "lock");
        let lock = data_file(&lock_path)?;
        let deadline = Instant::now() + LOCK_WAIT;
        while let Err(error) = lock.try_lock() {
            match error {
                TryLockError::Error(cause) => return Err(Error::file(&lock_path)(cause)),
                _ if Instant::now() > deadline => return Err(Error::InUse(path.to_owned())),
                _ => sleep(Duration::from_millis(10)).await,
            }
        }
        // SQLite gives its own files the mode and owner of this one.
        if !path.exists() {
            data_file(path)?;
        }
        Ok(Some(lock))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Place::Sqlite(path) => path.display().fmt(f),
            Place::Postgres { server, .. } => {
                let database = server.get_database().unwrap_or_default();
                write!(f, "postgres://{}:{}/{database}", server.get_host(), server.get_port())
            }
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// How every [`announcement`] begins.
pub(crate) const ANNOUNCEMENT_PREFIX: &str = "mcp-connector key ";

pub(crate) fn announcement(keys: &Keyring) -> String {
    format!("{ANNOUNCEMENT_PREFIX}{:016x}", keys.first().id())
}

/// A file that belongs to a database, named as SQLite names its own.
pub(crate) fn beside(database: &Path, suffix: &str) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push(format!("-{suffix}"));
    name.into()
}

/// Opens a file of a database, or makes one that only its directory's owner can read. So a command
/// that is run as root leaves nothing that the service cannot open.
pub(crate) fn data_file(path: &Path) -> Result<File, Error> {
    let open = || match create_private(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            File::options().read(true).append(true).open(path)
        }
        Err(error) => Err(error),
        // Only a file that was just made is given away, and never whatever a link leads to.
        Ok(file) => {
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                let directory = std::path::absolute(path)?.with_file_name("").metadata()?;
                if file.metadata()?.uid() == 0 && directory.uid() != 0 {
                    fchown(&file, Some(directory.uid()), Some(directory.gid()))?;
                }
            }
            Ok(file)
        }
    };
    open().map_err(Error::file(path))
}

/// Makes a file that only its maker can read.
pub(crate) fn create_private(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).append(true).create_new(true).open(path)
}
