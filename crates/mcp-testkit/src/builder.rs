//! The settings of a test server.

use std::{io, net::Ipv4Addr, sync::Arc};

use mcp_proto::RpcError;
use serde_json::Value;
use tokio::net::TcpSocket;

use crate::{
    Era, Quirk, Reply, Request, Server, TestTool, listen,
    state::{Config, State},
};

const BACKLOG: u32 = 4096;

/// The settings of a [`Server`]. By default it takes both eras over plain HTTP, answers in JSON,
/// wants no token and has no tools.
#[derive(Default)]
#[must_use]
pub struct Builder {
    config: Config,
    port: u16,
    /// With TLS, the protocol that it offers.
    #[cfg(feature = "tls")]
    tls: Option<&'static str>,
}

impl Builder {
    /// Which clients it takes.
    pub fn era(mut self, era: Era) -> Self {
        self.config.era = era;
        self
    }

    /// Whether it answers in event streams even where JSON would do.
    pub fn sse(mut self, enabled: bool) -> Self {
        self.config.sse = enabled;
        self
    }

    /// Wants a bearer token: this one, or any other that is given so.
    pub fn bearer(mut self, token: &str) -> Self {
        self.config.tokens.push(token.to_owned());
        self
    }

    /// Speaks HTTP/2 over TLS, as `127.0.0.1`, `localhost` and `mcp.test`. See [`Server::ca_pem`].
    #[cfg(feature = "tls")]
    pub fn tls(mut self) -> Self {
        self.tls = Some("h2");
        self
    }

    /// Like [`Builder::tls`], with HTTP/1.1.
    #[cfg(feature = "tls")]
    pub fn tls_http1(mut self) -> Self {
        self.tls = Some("http/1.1");
        self
    }

    /// Lists this many tools a page.
    pub fn page_size(mut self, tools: usize) -> Self {
        self.config.page_size = Some(tools);
        self
    }

    /// Gives these instructions in its greeting.
    pub fn instructions(mut self, text: &str) -> Self {
        self.config.instructions = Some(text.to_owned());
        self
    }

    /// Adds a tool.
    pub fn tool(self, tool: TestTool) -> Self {
        self.tools([tool])
    }

    /// Adds tools, such as those of [`shop`](crate::shop).
    pub fn tools(mut self, tools: impl IntoIterator<Item = TestTool>) -> Self {
        self.config.tools.extend(tools);
        self
    }

    /// Declares these capabilities in place of tools alone. Without `tools`, it lists none.
    pub fn capabilities(mut self, capabilities: Value) -> Self {
        self.config.capabilities = Some(capabilities);
        self
    }

    /// Serves a further method, such as `resources/read`. `handler` is given the parameters.
    pub fn method(
        mut self,
        name: &str,
        handler: impl Fn(&Value) -> Result<Value, RpcError> + Send + Sync + 'static,
    ) -> Self {
        self.config.methods.insert(name.to_owned(), Arc::new(handler));
        self
    }

    /// Adds a quirk.
    pub fn quirk(mut self, quirk: Quirk) -> Self {
        self.config.quirks.push(quirk);
        self
    }

    /// Lets `script` answer any request, on any path, in place of the server.
    pub fn script(
        mut self,
        script: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static,
    ) -> Self {
        self.config.script = Some(Arc::new(script));
        self
    }

    /// Keeps no record, so that a benchmark or demo does not grow.
    pub fn without_record(mut self) -> Self {
        self.config.is_forgetful = true;
        self
    }

    /// Listens on this port in place of a free one.
    pub fn port(mut self, port: u16) -> Self {
        self.port = port;
        self
    }

    /// Starts it on 127.0.0.1, in the current runtime.
    pub async fn start(self) -> io::Result<Server> {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(true)?;
        socket.bind((Ipv4Addr::LOCALHOST, self.port).into())?;
        let listener = socket.listen(BACKLOG)?;
        let address = listener.local_addr()?;
        let state = Arc::<State>::default();
        state.configure(|config| *config = self.config);
        #[cfg(not(feature = "tls"))]
        let ca_pem = None;
        #[cfg(feature = "tls")]
        let ca_pem = {
            let tls = self.tls.map(crate::tls::Tls::generate).transpose();
            let tls = tls.map_err(io::Error::other)?;
            state.configure(|config| config.tls.clone_from(&tls));
            tls.map(|tls| tls.ca_pem)
        };
        let task = tokio::spawn(listen::accept(listener, state.clone()));
        Ok(Server { state, address, ca_pem, task })
    }
}
