//! The gateway under test, on its default settings, and a client of its REST API.

use std::{
    net::SocketAddr,
    path::Path,
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Child,
};

use crate::{
    Options,
    load::{Shot, Subject},
    process,
    upstream::{self, Payload},
};

/// The ways in.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Door {
    Tools,
    Search,
    Rest,
}

impl Door {
    pub(crate) const ALL: [Self; 3] = [Self::Tools, Self::Search, Self::Rest];

    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Tools => "`/mcp/tools`",
            Self::Search => "`/mcp`",
            Self::Rest => "REST",
        }
    }
}

pub(crate) struct Gateway {
    pub(crate) address: SocketAddr,
    pub(crate) pid: u32,
    /// From the start of the process to the first good answer of `/readyz`.
    pub(crate) ready_after: Duration,
    pub(crate) operator: String,
    pub(crate) http: reqwest::Client,
    child: Child,
}

impl Gateway {
    pub(crate) async fn start(options: &Options, data: &Path) -> Result<Self> {
        let http = reqwest::Client::builder().tls_certs_only([]).no_proxy().build()?;
        let mut command = process::on_first_core();
        command.arg(options.program()?).args([
            "serve",
            "--listen",
            "127.0.0.1:0",
            "--allow-network",
            "127.0.0.1",
            "--data-dir",
        ]);
        let began = Instant::now();
        let mut child = command
            .arg(data)
            .stdout(Stdio::piped())
            .stderr(std::fs::File::create(data.join("log"))?)
            .spawn()?;
        let mut lines = BufReader::new(child.stdout.take().context("no output")?).lines();
        let line = lines.next_line().await?;
        let line =
            line.with_context(|| std::fs::read_to_string(data.join("log")).unwrap_or_default())?;
        tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
        let address: SocketAddr =
            line.rsplit_once("//").context("no address was printed")?.1.parse()?;
        http.get(format!("http://{address}/readyz")).send().await?.error_for_status()?;
        let ready_after = began.elapsed();
        let operator = std::fs::read_to_string(data.join("operator.key"))?.trim().into();
        Ok(Self {
            address,
            pid: child.id().context("it has ended")?,
            ready_after,
            operator,
            http,
            child,
        })
    }

    pub(crate) async fn stop(mut self) -> Result<()> {
        let pid = rustix::process::Pid::from_raw(self.pid.cast_signed()).context("no process")?;
        rustix::process::kill_process(pid, rustix::process::Signal::TERM)?;
        ensure!(self.child.wait().await?.success(), "the gateway did not stop cleanly");
        Ok(())
    }

    /// A path with no leading slash lies under `/v1/workspaces/`.
    pub(crate) async fn request(
        &self,
        key: &str,
        method: Method,
        path: &str,
        body: &Value,
    ) -> Result<Value> {
        let prefix = if path.starts_with('/') { "" } else { "/v1/workspaces/" };
        let request = self
            .http
            .request(method, format!("http://{}{prefix}{path}", self.address))
            .bearer_auth(key);
        let response = if body.is_null() { request } else { request.json(body) }.send().await?;
        let (status, text) = (response.status(), response.text().await?);
        ensure!(status.is_success(), "{path}: {status} {text}");
        Ok(serde_json::from_str(&text).unwrap_or_default())
    }

    pub(crate) async fn get(&self, path: &str) -> Result<Value> {
        self.request(&self.operator, Method::GET, path, &Value::Null).await
    }

    pub(crate) async fn post(&self, path: &str, body: Value) -> Result<Value> {
        self.request(&self.operator, Method::POST, path, &body).await
    }

    pub(crate) async fn patch(&self, path: &str, body: Value) -> Result<Value> {
        self.request(&self.operator, Method::PATCH, path, &body).await
    }

    pub(crate) async fn key(&self, workspace: &str, role: &str) -> Result<String> {
        let issued =
            self.post(&format!("{workspace}/keys"), json!({ "name": role, "role": role })).await?;
        Ok(issued["key"].as_str().context("no key")?.into())
    }

    /// Adds a connector and waits until it is ready.
    pub(crate) async fn connect(&self, workspace: &str, name: &str, url: &str) -> Result<()> {
        self.add(workspace, json!({ "name": name, "url": url })).await
    }

    /// The same, with all of its settings.
    pub(crate) async fn add(&self, workspace: &str, settings: Value) -> Result<()> {
        let mut connector = self.post(&format!("{workspace}/connectors"), settings).await?;
        let name = connector["name"].as_str().context("no name")?.to_owned();
        while connector["state"] == "building" {
            tokio::time::sleep(Duration::from_millis(2)).await;
            connector = self.get(&format!("{workspace}/connectors/{name}")).await?;
        }
        ensure!(connector["state"] == "ready", "the build failed: {}", connector["error"]);
        Ok(())
    }

    /// Asks for a write in `default`, approves it and has it run.
    pub(crate) async fn write(&self, agent: &str, approver: &str, id: &str) -> Result<()> {
        let call =
            json!({ "tool": "up__create_report", "arguments": { "query": id }, "callId": id });
        self.request(agent, Method::POST, "default/calls", &call).await?;
        let approval = format!("default/calls/{id}/approve");
        self.request(approver, Method::POST, &approval, &Value::Null).await?;
        let done = self.request(agent, Method::POST, "default/calls", &call).await?;
        ensure!(done["output"] == "made", "{done}");
        Ok(())
    }

    pub(crate) fn subject(&self, shots: impl IntoIterator<Item = Shot>) -> Subject {
        // Reading the ledger files all of it.
        let nothing = format!("http://{}/v1/usage?since=9000-01-01T00:00:00Z", self.address);
        let settle = Some(self.http.get(nothing).bearer_auth(&self.operator));
        Subject {
            address: self.address,
            pid: Some(self.pid),
            shots: shots.into_iter().collect(),
            settle,
        }
    }

    /// Checks that the ledger and the credits of `default` each count exactly `calls`.
    pub(crate) async fn check_ledger(&self, calls: usize) -> Result<()> {
        let usage = self.get("default/usage?outcome=completed").await?;
        let rows = usage["usage"].as_array().context("no usage")?;
        let recorded: u64 = rows.iter().filter_map(|row| row["calls"].as_u64()).sum();
        let used = self.get("default/credits").await?["used"].take();
        ensure!(
            recorded == calls as u64 && used == calls,
            "{calls} calls, {recorded} in the ledger, {used} credits"
        );
        Ok(())
    }
}

/// A read of `payload` from `connector`, through `door`.
pub(crate) fn read(
    door: Door,
    workspace: &str,
    key: &str,
    connector: &str,
    payload: &Payload,
) -> Result<Shot> {
    let (tool, arguments) = (format!("{connector}__{}", payload.tool), upstream::arguments());
    match door {
        Door::Tools => Shot::mcp("/mcp/tools", key, &tool, &arguments, payload.as_literal()),
        Door::Search => {
            let arguments = json!({ "name": tool, "arguments": arguments });
            Shot::mcp("/mcp", key, "call_tool", &arguments, payload.as_literal())
        }
        Door::Rest => {
            let body = json!({ "tool": tool, "arguments": arguments });
            Shot::new(&format!("/v1/workspaces/{workspace}/calls"), key, &body, payload.as_output())
        }
    }
}
