//! Real servers on the official SDKs, which `cargo xtask peers` installs.
//!
//! A test that uses them is marked `#[ignore = "needs real peers; run cargo xtask interop"]`.
//! All but [`Sdk::Everything`] have the read `list_notes` and the write `create_note {text}`.

use std::{
    collections::BTreeMap,
    env, fs, io,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

const START_TIMEOUT: Duration = Duration::from_secs(120);
const EVERYTHING: &str = "node_modules/@modelcontextprotocol/server-everything/dist/index.js";

/// Where the peers are installed: in `MCP_CONNECTOR_PEERS`, or else `target/peers`.
pub fn dir() -> PathBuf {
    env::var_os("MCP_CONNECTOR_PEERS").map_or_else(
        || {
            // Cargo sets this for a test; a build-time path would end up in every binary.
            let package = env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default();
            Path::new(&package).join("../../target/peers")
        },
        PathBuf::from,
    )
}

/// What a peer is built on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sdk {
    /// `server-everything`, on TypeScript 1.x: legacy. It keeps no record of calls. Its gzip tool
    /// fetches a public URL, so never call that.
    Everything,
    /// Python 1.x: legacy. Its `create_dictated_note` reports progress and asks for `text`.
    Python1,
    /// Python 2.x: both eras.
    Python2,
    /// TypeScript 2.x: modern only, so without HTTP+SSE. Its first note adds a tool.
    TypeScript2,
}

#[derive(Clone, Copy, PartialEq)]
enum Transport {
    Http,
    Sse,
    Stdio,
}

/// How to run a peer, and the record of its calls.
pub struct Program {
    /// The interpreter.
    pub program: PathBuf,
    /// Its arguments.
    pub args: Vec<String>,
    /// All the environment that it needs.
    pub env: BTreeMap<String, String>,
    log: NamedTempFile,
}

impl Program {
    /// A peer that speaks on its standard streams, for the client under test to start.
    pub fn stdio(sdk: Sdk) -> io::Result<Self> {
        Self::new(sdk, Transport::Stdio)
    }

    /// The `name` and `arguments` of every call that has reached a tool, across restarts.
    pub fn calls(&self) -> io::Result<Vec<Value>> {
        let log = fs::read_to_string(self.log.path())?;
        log.lines().map(|line| Ok(serde_json::from_str(line)?)).collect()
    }

    fn new(sdk: Sdk, transport: Transport) -> io::Result<Self> {
        let missing = |_| io::Error::other("the peers are not installed; run cargo xtask peers");
        let dir = dir().canonicalize().map_err(missing)?;
        let path = |file: &str| dir.join(file).display().to_string();
        let (program, script) = match sdk {
            Sdk::Everything => ("node/bin/node", EVERYTHING),
            Sdk::Python1 => ("python1/bin/python", "python1_server.py"),
            Sdk::Python2 => ("python2/bin/python", "python2_server.py"),
            Sdk::TypeScript2 => ("node/bin/node", "modern_server.ts"),
        };
        let mode = match transport {
            Transport::Http if sdk == Sdk::Everything => "streamableHttp",
            Transport::Http => "http",
            Transport::Sse => "sse",
            Transport::Stdio => "stdio",
        };
        let mut args = vec![path(script), mode.to_owned()];
        if program.starts_with("node") {
            args.splice(..0, ["-r".to_owned(), path("loopback.cjs")]);
        }
        let log = NamedTempFile::new()?;
        let env = [("CALL_LOG".to_owned(), log.path().display().to_string())].into();
        Ok(Self { program: dir.join(program), args, env, log })
    }

    /// Starts it with a clean environment, and learns its port.
    async fn listen(&self, port: u16) -> io::Result<(Child, u16)> {
        let mut command = Command::new(&self.program);
        command.args(&self.args).env_clear().envs(&self.env);
        command.env("PORT", port.to_string()).env("ANNOUNCE_PORT", "1");
        let mut child =
            command.stdin(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let mut lines =
            BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?).lines();
        while let Some(line) = tokio::time::timeout(START_TIMEOUT, lines.next_line()).await?? {
            if let Some(Ok(port)) = line.strip_prefix("listening on ").map(str::parse) {
                tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
                return Ok((child, port));
            }
        }
        Err(io::Error::other(format!("{:?} exited before it listened", self.args)))
    }
}

/// A peer on a loopback port. Dropping it kills the process.
pub struct Peer {
    program: Program,
    child: Child,
    port: u16,
    path: &'static str,
}

impl Peer {
    /// Starts one that speaks Streamable HTTP.
    pub async fn http(sdk: Sdk) -> io::Result<Self> {
        Self::start(Program::new(sdk, Transport::Http)?, "/mcp").await
    }

    /// Starts one that speaks HTTP+SSE.
    pub async fn sse(sdk: Sdk) -> io::Result<Self> {
        Self::start(Program::new(sdk, Transport::Sse)?, "/sse").await
    }

    /// Starts a Python one whose legacy sessions end after an idle second.
    pub async fn with_expiring_sessions(sdk: Sdk) -> io::Result<Self> {
        let mut program = Program::new(sdk, Transport::Http)?;
        program.env.insert("SESSION_IDLE_SECONDS".into(), "1".into());
        Self::start(program, "/mcp").await
    }

    /// Its MCP endpoint.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}{}", self.port, self.path)
    }

    /// See [`Program::calls`].
    pub fn calls(&self) -> io::Result<Vec<Value>> {
        self.program.calls()
    }

    /// Kills it, and starts it again on the same port, without its notes and sessions.
    pub async fn restart(&mut self) -> io::Result<()> {
        self.child.kill().await?;
        (self.child, self.port) = self.program.listen(self.port).await?;
        Ok(())
    }

    async fn start(program: Program, path: &'static str) -> io::Result<Self> {
        let (child, port) = program.listen(0).await?;
        Ok(Self { program, child, port, path })
    }
}
