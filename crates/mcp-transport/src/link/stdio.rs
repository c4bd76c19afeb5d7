//! A server in a child process, spoken to in lines on its standard streams.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    process::Stdio,
    sync::{Arc, Weak},
    time::Duration,
};

use bytes::{Buf, Bytes};
use futures_util::StreamExt;
use http::HeaderMap;
use tokio::{
    io::AsyncWriteExt,
    process::{Child, ChildStderr, ChildStdin, ChildStdout},
    sync::mpsc,
    time::timeout,
};
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};

use super::{Link, Wire};
use crate::{ErrorKind, HttpError, settings::Settings};

/// What programs need to find themselves and their caches. Nothing else is inherited.
const INHERITED: [&str; 13] = [
    "APPDATA",
    "HOME",
    "LANG",
    "LOCALAPPDATA",
    "LOGNAME",
    "PATH",
    "PATHEXT",
    "SHELL",
    "SYSTEMROOT",
    "TEMP",
    "TMPDIR",
    "USER",
    "USERPROFILE",
];

/// How many messages may wait to be written.
const WRITE_QUEUE: usize = 64;
/// How long a server has to exit, once its input is closed and again once it is told to.
const EXIT_GRACE: Duration = Duration::from_secs(2);
const MAX_LOG_LINE_BYTES: usize = 16 * 1024;

/// A program that speaks MCP on its standard streams.
///
/// It starts on first use, starts again after it exits, with growing pauses, and is stopped with
/// all of its process group when its client is dropped.
#[derive(Clone, Default)]
pub struct Command {
    /// The program.
    pub program: PathBuf,
    /// Its arguments.
    pub args: Vec<String>,
    /// Its environment, beside the few variables such as `PATH` and `HOME` that it inherits.
    pub env: BTreeMap<String, String>,
    /// Its working directory.
    pub cwd: Option<PathBuf>,
}

impl Link {
    pub(crate) fn open_stdio(
        command: &Command,
        settings: Arc<Settings>,
    ) -> Result<Arc<Self>, ErrorKind> {
        let process = Process::start(command).map_err(|error| ErrorKind::Spawn {
            program: command.program.display().to_string(),
            cause: error.to_string(),
        })?;
        let limit = settings.max_message_bytes;
        let (sender, lines) = mpsc::channel(WRITE_QUEUE);
        let link = Self::new(Wire::Stdio(sender), settings, &HeaderMap::new());
        // It is not the link's own task, because it outlives the link to stop the process.
        tokio::spawn(supervise(process, lines, Arc::downgrade(&link), limit));
        Ok(link)
    }
}

/// A child in a process group of its own. Dropping it kills the group.
struct Process {
    child: Child,
    #[cfg(unix)]
    group: Option<rustix::process::Pid>,
}

impl Process {
    fn start(command: &Command) -> std::io::Result<Self> {
        let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        let mut builder = tokio::process::Command::new(&command.program);
        builder.args(&command.args).env_clear().envs(inherited).envs(&command.env);
        builder.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(cwd) = &command.cwd {
            builder.current_dir(cwd);
        }
        #[cfg(unix)]
        builder.process_group(0);
        let child = builder.kill_on_drop(true).spawn()?;
        Ok(Self {
            #[cfg(unix)]
            group: child.id().and_then(|id| rustix::process::Pid::from_raw(id.cast_signed())),
            child,
        })
    }

    /// Its input has been closed, which asks it to exit.
    async fn stop(mut self) {
        if timeout(EXIT_GRACE, self.child.wait()).await.is_err() {
            #[cfg(unix)]
            self.signal(rustix::process::Signal::TERM);
            let _ = timeout(EXIT_GRACE, self.child.wait()).await;
        }
    }

    #[cfg(unix)]
    fn signal(&self, signal: rustix::process::Signal) {
        // It fails only if the whole group is gone already.
        let _ = self.group.map(|group| rustix::process::kill_process_group(group, signal));
    }
}

#[cfg(unix)]
impl Drop for Process {
    fn drop(&mut self) {
        self.signal(rustix::process::Signal::KILL);
    }
}

async fn supervise(
    mut process: Process,
    lines: mpsc::Receiver<Bytes>,
    link: Weak<Link>,
    limit: usize,
) {
    let child = &mut process.child;
    let (Some(stdin), Some(stdout), Some(stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return;
    };
    let last_words = tokio::spawn(read_log(stderr));
    let ended = async {
        let mut reading = std::pin::pin!(read_messages(stdout, &link, limit));
        tokio::select! {
            ended = &mut reading => ended,
            // A grandchild can hold the pipe open, so the exit counts too.
            _ = child.wait() => timeout(EXIT_GRACE, reading).await.unwrap_or(Ok(())),
        }
    };
    let ended = tokio::select! {
        ended = ended => ended,
        () = write_messages(stdin, lines) => Ok(()),
        () = dropped(&link) => Ok(()),
    };
    if let Some(link) = link.upgrade() {
        link.retire();
        let status = timeout(EXIT_GRACE, child.wait()).await.ok().and_then(Result::ok);
        let status = status.map_or("it closed its streams".into(), |status| status.to_string());
        let cause = match timeout(EXIT_GRACE / 4, last_words).await {
            Ok(Ok(Some(line))) => format!("{status}; its last log line: {line}"),
            _ => status,
        };
        link.fail(ended.map_or_else(ErrorKind::from, |()| ErrorKind::Closed(cause)));
    }
    process.stop().await;
}

/// Resolves when the link is gone, even if a write to a stuck process never ends.
async fn dropped(link: &Weak<Link>) {
    let Some(mut hints) = link.upgrade().map(|link| link.hints()) else { return };
    while hints.changed().await.is_ok() {}
}

async fn write_messages(mut stdin: ChildStdin, mut lines: mpsc::Receiver<Bytes>) {
    while let Some(line) = lines.recv().await {
        if stdin.write_all_buf(&mut line.chain(&b"\n"[..])).await.is_err() {
            return;
        }
    }
}

async fn read_messages(
    stdout: ChildStdout,
    link: &Weak<Link>,
    limit: usize,
) -> Result<(), HttpError> {
    let mut lines = FramedRead::new(stdout, line_codec(limit));
    while let Some(line) = lines.next().await {
        let line = line.map_err(|_| HttpError::TooLarge(limit))?;
        let Some(link) = link.upgrade() else { break };
        link.receive(&line).await;
    }
    Ok(())
}

/// Keeps the pipe empty, and returns its last line. The rest could hold secrets and is dropped.
async fn read_log(stderr: ChildStderr) -> Option<String> {
    let mut lines = FramedRead::new(stderr, line_codec(MAX_LOG_LINE_BYTES));
    let mut last = None;
    loop {
        match lines.next().await {
            Some(Ok(line)) if line.trim_ascii().is_empty() => {}
            Some(Ok(line)) => last = Some(line),
            // The stream pauses once after an overlong line, then goes on.
            Some(Err(tokio_util::codec::AnyDelimiterCodecError::MaxChunkLengthExceeded)) => {
                lines.next().await;
            }
            _ => return last.map(|line| String::from_utf8_lossy(line.trim_ascii()).into_owned()),
        }
    }
}

fn line_codec(limit: usize) -> AnyDelimiterCodec {
    AnyDelimiterCodec::new_with_max_length(b"\n".to_vec(), Vec::new(), limit)
}
