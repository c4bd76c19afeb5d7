//! The database and the two keys, which the first start makes unless they are supplied.

use std::{io::ErrorKind, path::Path};

use anyhow::{Context, Result, ensure};
use connector_cli::{DataDir, files};
use connector_service::Secret;
use connector_store::{Keyring, Location, SealingKey, SqlStore};

use crate::config::Config;

const MIN_KEY_CHARS: usize = 16;

pub(crate) fn location(config: &Config, data: &DataDir) -> Result<Location> {
    Ok(match &config.database_url {
        Some(url) => Location::url(url.expose())?,
        None => Location::directory(data.path()),
    })
}

/// Opens the database, or makes it.
pub(crate) async fn open(config: &Config, data: &DataDir) -> Result<SqlStore> {
    let (location, file) = (location(config, data)?, data.sealing_key_file());
    let is_new = config.sealing_key.is_none() && !file.exists();
    let key =
        supplied_or_stored(&config.sealing_key, data, &file, || SealingKey::generate().expose())?;
    let opened =
        SqlStore::open(&location, key.parse().context("the sealing key is malformed")?).await;
    if is_new && matches!(opened, Err(connector_store::Error::WrongKey(_))) {
        // Left there, it would pass for the key that was lost.
        std::fs::remove_file(&file)?;
        let advice =
            format!("put its key back in {}, or set MCP_CONNECTOR_SEALING_KEY", file.display());
        return opened
            .with_context(|| format!("{location} exists, and has no sealing key; {advice}"));
    }
    opened.with_context(|| format!("cannot open {location}"))
}

pub(crate) fn operator_key(config: &Config, data: &DataDir) -> Result<Secret> {
    let generate = || format!("mcpo_{}", hex::encode(rand::random::<[u8; 24]>()));
    let key = supplied_or_stored(&config.operator_key, data, &data.operator_key_file(), generate)?;
    check_key("the operator's key", &key)?;
    Ok(key.into())
}

/// Checks the form of the keys that are supplied.
pub(crate) fn check_keys(config: &Config) -> Result<()> {
    for (name, key) in [("operatorKey", &config.operator_key), ("metricsKey", &config.metrics_key)]
    {
        key.iter().try_for_each(|key| check_key(name, key.expose().trim()))?;
    }
    if let Some(keys) = &config.sealing_key {
        keys.expose().parse::<Keyring>().context("sealingKey")?;
    }
    Ok(())
}

/// Refuses a key that could be guessed, or could not be sent in a header.
fn check_key(name: &str, key: &str) -> Result<()> {
    ensure!(
        key.len() >= MIN_KEY_CHARS && key.bytes().all(|byte| byte.is_ascii_graphic()),
        "{name} must be at least {MIN_KEY_CHARS} printable characters, with no spaces"
    );
    Ok(())
}

fn supplied_or_stored(
    supplied: &Option<Secret>,
    data: &DataDir,
    file: &Path,
    generate: impl FnOnce() -> String,
) -> Result<String> {
    if let Some(key) = supplied {
        return Ok(key.expose().trim().into());
    }
    if !file.exists() {
        data.create()?;
        match files::create_private(file, generate() + "\n") {
            // Another replica got there first, and its key is the one.
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            created => created.with_context(|| format!("cannot write {}", file.display()))?,
        }
    }
    Ok(files::read_text(file)?.trim().into())
}
