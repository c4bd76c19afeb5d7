//! The two client libraries, each run as a process of its own so that its CPU time can be read.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::try_join_all;
use mcp_proto::{Arguments, ToolReply};
use mcp_transport::{Call, Client, Guard, HttpClient};
use rmcp::{
    model::{CallToolRequestParams, ProtocolVersion},
    service::{ClientLifecycleMode, ClientServiceExt},
    transport::{
        StreamableHttpClientTransport, streamable_http_client::StreamableHttpClientTransportConfig,
    },
};

use crate::{process, sections::CONNECTIONS, upstream};

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Library {
    Rmcp,
    McpTransport,
}

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Calls a tool for a while, and prints the CPU time of one call in nanoseconds.
    #[command(hide = true)]
    Client { library: Library, url: String, tool: String, least_bytes: usize, seconds: f64 },
}

impl Command {
    pub(crate) async fn run(&self) -> Result<()> {
        let Self::Client { library, url, tool, least_bytes, seconds } = self;
        let duration = Duration::from_secs_f64(*seconds);
        let cpu = match library {
            Library::McpTransport => {
                let client =
                    Client::builder().http(&HttpClient::new(Guard::allowing_loopback()), url)?;
                let tools = client.list_tools(&http::HeaderMap::new()).await?.list.tools;
                let tool =
                    tools.iter().find(|listed| listed.name == *tool).context("no such tool")?;
                let arguments = Arguments::parse(&upstream::arguments().to_string())?;
                let call = async || match client.call_tool(Call::read(tool, &arguments)).await? {
                    ToolReply::Complete(result) => Ok(result.json().len()),
                    other => bail!("{other:?}"),
                };
                measure(call, *least_bytes, duration).await?
            }
            Library::Rmcp => {
                // Its own default client keeps no idle connections.
                let pooled = reqwest::Client::builder().tls_certs_only([]).no_proxy().build()?;
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
                let modern = ClientLifecycleMode::Discover {
                    preferred_versions: vec![ProtocolVersion::V_2026_07_28],
                };
                let client = ()
                    .serve_with_lifecycle(
                        StreamableHttpClientTransport::with_client(pooled, config),
                        modern,
                    )
                    .await?;
                let arguments = serde_json::from_value(upstream::arguments())?;
                let request = CallToolRequestParams::new(tool.clone()).with_arguments(arguments);
                let call = async || {
                    let result = client.call_tool(request.clone()).await?;
                    Ok(result
                        .content
                        .first()
                        .and_then(|block| block.as_text())
                        .map_or(0, |text| text.text.len()))
                };
                measure(call, *least_bytes, duration).await?
            }
        };
        println!("{}", cpu.as_nanos());
        Ok(())
    }
}

async fn measure(
    call: impl AsyncFn() -> Result<usize>,
    least_bytes: usize,
    duration: Duration,
) -> Result<Duration> {
    let run = async |duration| {
        let (before, end) = (process::cpu_time(std::process::id())?, Instant::now() + duration);
        let callers = (0..CONNECTIONS).map(async |_| {
            let mut calls = 0;
            while Instant::now() < end {
                ensure!(call().await? >= least_bytes, "a result came back short");
                calls += 1;
            }
            Ok(calls)
        });
        let calls: u32 = try_join_all(callers).await?.into_iter().sum();
        anyhow::Ok((process::cpu_time(std::process::id())? - before) / calls)
    };
    run(duration / 5).await?;
    run(duration).await
}
