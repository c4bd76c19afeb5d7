//! The processes under test, their database and their disk.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use jiff::SignedDuration;
use scratch_postgres::Postgres;
use tempfile::TempDir;
use tokio::{
    process::{Child, Command},
    time::{Instant, sleep},
};

use crate::{
    Options,
    api::{Api, OPERATOR_KEY, PATIENCE},
    credits,
    disk::Disk,
};

const SEALING_KEY: &str = "50a450a450a450a450a450a450a450a450a450a450a450a450a450a450a450a4";

/// The fields are dropped in order: each needs those after it.
pub(crate) struct Cluster {
    replicas: Vec<Option<Child>>,
    pub(crate) postgres: Option<Postgres>,
    pub(crate) disk: Option<Disk>,
    data: TempDir,
    logs: TempDir,
    binary: PathBuf,
    /// libfaketime, once the replicas' clocks can be moved.
    faketime: Option<PathBuf>,
    api: Api,
}

impl Cluster {
    pub(crate) async fn start(options: &Options) -> Result<Self> {
        let (data, logs) = (TempDir::with_prefix("soak-data")?, TempDir::with_prefix("soak-logs")?);
        let disk = options.full_disk.then(|| Disk::mount(data.path())).transpose()?;
        let postgres = options.postgres.as_ref().map(|bin| Postgres::start(bin, data.path()));
        let count = if postgres.is_some() { 3 } else { 1 };
        fs::write(logs.path().join("config.toml"), credits::plan_config())?;
        let mut cluster = Self {
            replicas: (0..count).map(|_| None).collect(),
            postgres: postgres.transpose()?,
            disk,
            data,
            logs,
            binary: options.binary.clone(),
            faketime: None,
            api: Api::new(count)?,
        };
        cluster.heal().await?;
        Ok(cluster)
    }

    pub(crate) fn api(&self) -> Api {
        self.api.clone()
    }

    pub(crate) fn size(&self) -> usize {
        self.replicas.len()
    }

    /// `kill -9`.
    pub(crate) async fn kill(&mut self, replica: usize) -> Result<()> {
        self.api.set_url(replica, None);
        let mut child = self.replicas[replica].take().context("it is down already")?;
        if let Some(status) = child.try_wait()? {
            bail!("replica {replica} ended by itself with {status}:\n{}", self.log_tail(replica));
        }
        Ok(child.kill().await?)
    }

    /// Starts whatever is down, and waits until every replica is ready.
    pub(crate) async fn heal(&mut self) -> Result<()> {
        if let Some(postgres) = self.postgres.as_ref().filter(|server| !server.is_running()) {
            postgres.resume()?;
        }
        for replica in 0..self.size() {
            if self.replicas[replica].is_none() {
                self.launch(replica).await?;
            }
            if !self.api.becomes_ready(replica).await {
                bail!("replica {replica} did not recover:\n{}", self.log_tail(replica));
            }
        }
        Ok(())
    }

    async fn launch(&mut self, replica: usize) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        // A start may fail while PostgreSQL is still recovering, as it would under a supervisor.
        while Instant::now() < deadline {
            let log = File::options().create(true).append(true).open(self.log_path(replica))?;
            let earlier = log.metadata()?.len() as usize;
            let mut child = self.command(replica).stdout(log.try_clone()?).stderr(log).spawn()?;
            while child.try_wait()?.is_none() && Instant::now() < deadline {
                if let Some(url) = announced_url(&fs::read(self.log_path(replica))?[earlier..]) {
                    self.api.set_url(replica, Some(url));
                    self.replicas[replica] = Some(child);
                    return Ok(());
                }
                sleep(Duration::from_millis(10)).await;
            }
            if self.postgres.is_none() {
                break;
            }
            sleep(Duration::from_millis(200)).await;
        }
        bail!("replica {replica} does not start:\n{}", self.log_tail(replica))
    }

    fn command(&self, replica: usize) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(["serve", "--listen", "127.0.0.1:0", "--allow-network", "127.0.0.1"]);
        command.arg("--config").arg(self.logs.path().join("config.toml"));
        command.arg("--data-dir").arg(self.data.path().join("gateway"));
        command.env_clear().env("MCP_CONNECTOR_OPERATOR_KEY", OPERATOR_KEY);
        command.env("MCP_CONNECTOR_SEALING_KEY", SEALING_KEY).kill_on_drop(true);
        if let Some(postgres) = &self.postgres {
            command.args(["--database-url", &postgres.url("postgres")]);
        }
        if let Some(faketime) = &self.faketime {
            command.env("LD_PRELOAD", faketime).env("DONT_FAKE_MONOTONIC", "1");
            command.env("FAKETIME_TIMESTAMP_FILE", self.clock_path(replica));
            command.env("FAKETIME_NO_CACHE", "1");
        }
        command
    }

    /// Restarts every replica with a clock that can be [set](Self::set_clock).
    pub(crate) async fn fake_clocks(&mut self, faketime: &Path) -> Result<()> {
        self.faketime = Some(faketime.to_owned());
        for replica in 0..self.size() {
            self.set_clock(replica, SignedDuration::ZERO)?;
            self.kill(replica).await?;
        }
        self.heal().await
    }

    /// Puts one replica's calendar `ahead` of the real one.
    pub(crate) fn set_clock(&self, replica: usize, ahead: SignedDuration) -> Result<()> {
        // The replica reads the file each time that it asks for the time, so it must never be empty.
        let draft = self.logs.path().join("clock");
        fs::write(&draft, format!("{:+}\n", ahead.as_secs()))?;
        Ok(fs::rename(draft, self.clock_path(replica))?)
    }

    fn clock_path(&self, replica: usize) -> PathBuf {
        self.logs.path().join(format!("clock-{replica}"))
    }

    pub(crate) fn keep_logs(&mut self) -> PathBuf {
        self.logs.disable_cleanup(true);
        self.logs.path().to_owned()
    }

    fn log_path(&self, replica: usize) -> PathBuf {
        self.logs.path().join(format!("replica-{replica}.log"))
    }

    fn log_tail(&self, replica: usize) -> String {
        let log = fs::read_to_string(self.log_path(replica)).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(15)..].join("\n")
    }
}

/// The address that a starting process says it listens on.
fn announced_url(log: &[u8]) -> Option<String> {
    let log = String::from_utf8_lossy(log);
    let (_, rest) = log.split_once("listening on http://127.0.0.1:")?;
    let port = &rest[..rest.find(|c: char| !c.is_ascii_digit())?];
    Some(format!("http://127.0.0.1:{port}"))
}
