//! Pinning processes to cores, and reading what they have used.

use std::{fs, time::Duration};

use anyhow::{Context, Result};
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::process::Command;

/// The unit of times in `/proc`, which Linux fixes at 100 a second.
const TICK: Duration = Duration::from_millis(10);

pub(crate) fn take_second_core() -> Result<()> {
    let mut files = getrlimit(Resource::Nofile);
    files.current = files.maximum;
    setrlimit(Resource::Nofile, files)?;
    let mut taskset = std::process::Command::new("taskset");
    let pinned = taskset.args(["-acp", "1", &std::process::id().to_string()]).output();
    anyhow::ensure!(pinned.context("taskset is needed")?.status.success(), "two cores are needed");
    Ok(())
}

/// Takes a program, to be run on the first core and killed when dropped.
pub(crate) fn on_first_core() -> Command {
    let mut command = Command::new("taskset");
    command.args(["-c", "0"]).kill_on_drop(true);
    command
}

/// User and system time of all of a process's threads.
pub(crate) fn cpu_time(pid: u32) -> Result<Duration> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let fields = stat.rsplit_once(") ").context("an odd /proc/PID/stat")?.1.split(' ');
    Ok(TICK * fields.skip(11).take(2).map(str::parse::<u32>).sum::<Result<u32, _>>()?)
}

/// A size from `/proc/PID/status`, such as `VmRSS` or its peak `VmHWM`, in MiB.
pub(crate) fn memory(pid: u32, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let line = status.lines().find(|line| line.starts_with(field));
    let kilobytes =
        line.and_then(|line| line.split_whitespace().nth(1)).context("an odd status")?;
    Ok(kilobytes.parse::<f64>()? / 1024.0)
}
