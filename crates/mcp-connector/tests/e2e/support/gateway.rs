//! One running `mcp-connector serve`.

use std::{
    fs::File,
    process::{ExitStatus, Stdio},
};

use mcp_testkit::Server;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::process::Child;

use super::{Home, PATIENCE, Rest, Run, home::signal, until};

/// How a [`Gateway`] is started.
pub(crate) struct Builder {
    pub(crate) home: Home,
    args: Vec<String>,
    allows_loopback: bool,
}

impl Builder {
    /// More arguments for `serve`.
    pub(crate) fn args(mut self, args: &[&str]) -> Self {
        self.args.extend(args.iter().map(|arg| (*arg).to_owned()));
        self
    }

    pub(crate) fn env(mut self, name: &str, value: &str) -> Self {
        self.home.set_env(name, value);
        self
    }

    /// The content of `config.toml` in the data directory.
    pub(crate) fn config(self, toml: impl AsRef<[u8]>) -> Self {
        self.home.write(self.home.data_dir().join("config.toml"), toml);
        self
    }

    /// Leaves out `--allow-network 127.0.0.1`.
    pub(crate) fn guarded(mut self) -> Self {
        self.allows_loopback = false;
        self
    }

    pub(crate) async fn start(mut self) -> Gateway {
        if self.allows_loopback {
            self = self.args(&["--allow-network", "127.0.0.1"]);
        }
        let (child, url) = serve(&self.home, &self.args).await;
        Gateway { child, url, home: self.home, args: self.args }
    }
}

/// It is killed when dropped, and prints its log if the test failed.
pub(crate) struct Gateway {
    child: Child,
    /// `http://127.0.0.1:PORT`. A restart takes a new port, as the old one may be gone.
    pub(crate) url: String,
    pub(crate) home: Home,
    args: Vec<String>,
}

impl Gateway {
    pub(crate) fn builder() -> Builder {
        Builder { home: Home::new(), args: Vec::new(), allows_loopback: true }
    }

    /// With the default settings, and loopback allowed.
    pub(crate) async fn start() -> Self {
        Self::builder().start().await
    }

    pub(crate) fn pid(&self) -> u32 {
        self.child.id().expect("it is running")
    }

    /// What it has printed since it last started.
    pub(crate) fn stdout(&self) -> String {
        self.home.read("serve.out")
    }

    /// What it has logged, over all its starts.
    pub(crate) fn log(&self) -> String {
        self.home.read("serve.log")
    }

    /// Sends SIGTERM, and does not wait.
    pub(crate) fn terminate(&self) {
        signal(self.pid(), Signal::TERM);
    }

    pub(crate) async fn ended(&mut self) -> ExitStatus {
        tokio::time::timeout(PATIENCE, self.child.wait()).await.expect("it ends").unwrap()
    }

    /// Stops it gracefully.
    pub(crate) async fn stop(&mut self) {
        self.terminate();
        assert!(self.ended().await.success());
    }

    /// `kill -9`.
    pub(crate) async fn kill(&mut self) {
        self.child.kill().await.unwrap();
    }

    /// Starts it again on the same data, after stopping it if it runs. Its clients follow it.
    pub(crate) async fn restart(&mut self) {
        if self.child.id().is_some() {
            self.stop().await;
        }
        (self.child, self.url) = serve(&self.home, &self.args).await;
    }

    /// Runs a command, which finds this service as a user's would.
    pub(crate) async fn cli(&self, args: &[&str]) -> Run {
        self.home.run(args).await
    }

    /// A client with this key, in the workspace `default`.
    pub(crate) fn client(&self, key: &str) -> Rest {
        Rest::new(self.home.path().join("serve.out"), key)
    }

    pub(crate) fn operator(&self) -> Rest {
        self.client(self.home.read(self.home.data_dir().join("operator.key")).trim())
    }

    /// A client with a new key of this role.
    pub(crate) async fn key(&self, role: &str) -> Rest {
        self.operator().issue(json!({ "name": role, "role": role })).await
    }

    /// Adds a connector, and returns it once it is ready.
    pub(crate) async fn connect(&self, connector: Value) -> Value {
        self.operator().connect(connector).await
    }

    /// Connects the sample shop as `shop`, with writes on and all of them on the allow list.
    pub(crate) async fn with_shop(&self) -> Server {
        let shop = Server::builder().tools(mcp_testkit::shop()).start().await.unwrap();
        self.connect(json!({ "name": "shop", "url": shop.url() })).await;
        self.operator().allow_writes(&["shop.*"]).await;
        shop
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the service's log ---\n{}", self.log());
        }
    }
}

async fn serve(home: &Home, args: &[String]) -> (Child, String) {
    let stdout = File::create(home.path().join("serve.out")).unwrap();
    let log =
        File::options().create(true).append(true).open(home.path().join("serve.log")).unwrap();
    let mut command = home.command();
    let mut child = command
        .arg("serve")
        .args(args)
        .stdin(Stdio::null())
        .stdout(stdout)
        .stderr(log)
        .spawn()
        .unwrap();
    let url = until("the service to listen", async || {
        assert!(
            child.try_wait().unwrap().is_none(),
            "it did not start:\n{}",
            home.read("serve.log")
        );
        url_in(&home.read("serve.out"))
    })
    .await;
    (child, url)
}

pub(super) fn url_in(stdout: &str) -> Option<String> {
    Some(stdout.split_once('\n')?.0.rsplit_once(' ')?.1.into())
}
