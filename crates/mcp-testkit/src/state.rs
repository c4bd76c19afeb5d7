//! What a running server knows and remembers.

use std::{
    collections::HashMap,
    io,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use bytes::Bytes;
use futures_util::stream::BoxStream;
use mcp_proto::RpcError;
use parking_lot::{Mutex, RwLock};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::{Call, Quirk, Reply, Request, TestTool};

/// Which clients a server takes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Era {
    /// Those of either era.
    #[default]
    Both,
    /// Only those of 2026-07-28.
    Modern,
    /// Only those that start with `initialize`. Each gets a session.
    Legacy,
    /// Only those of the HTTP+SSE transport.
    HttpSse,
}

/// A notification's method and parameters.
pub(crate) type Notice = (String, Value);
pub(crate) type Script = Arc<dyn Fn(&Request) -> Option<Reply> + Send + Sync>;
pub(crate) type Handler = Arc<dyn Fn(&Value) -> Result<Value, RpcError> + Send + Sync>;
pub(crate) type Chunks = BoxStream<'static, io::Result<Bytes>>;

#[derive(Clone, Default)]
pub(crate) struct Config {
    pub(crate) era: Era,
    pub(crate) sse: bool,
    pub(crate) tokens: Vec<String>,
    pub(crate) page_size: Option<usize>,
    pub(crate) instructions: Option<String>,
    pub(crate) tools: Vec<TestTool>,
    pub(crate) capabilities: Option<Value>,
    pub(crate) methods: HashMap<String, Handler>,
    pub(crate) quirks: Vec<Quirk>,
    pub(crate) script: Option<Script>,
    pub(crate) is_forgetful: bool,
    #[cfg(feature = "tls")]
    pub(crate) tls: Option<crate::tls::Tls>,
}

#[derive(Default)]
pub(crate) struct Record {
    pub(crate) requests: Vec<Request>,
    pub(crate) calls: Vec<Call>,
    pub(crate) cancellations: usize,
}

#[derive(Default)]
pub(crate) struct State {
    pub(crate) config: RwLock<Arc<Config>>,
    pub(crate) record: Mutex<Record>,
    /// Each legacy session, with the way to its standing stream if that is open.
    pub(crate) sessions: Mutex<HashMap<String, Option<mpsc::UnboundedSender<io::Result<Bytes>>>>>,
    /// The server's own requests that await a response.
    pub(crate) asked: Mutex<HashMap<u64, oneshot::Sender<Value>>>,
    /// The rest of each interrupted stream, by its last event id.
    pub(crate) interrupted: Mutex<HashMap<String, Chunks>>,
    /// The filter of each `subscriptions/listen`, and the way to its stream.
    pub(crate) listeners: Mutex<Vec<(Value, mpsc::UnboundedSender<Notice>)>>,
    counter: AtomicU64,
}

impl State {
    pub(crate) fn config(&self) -> Arc<Config> {
        self.config.read().clone()
    }

    pub(crate) fn configure(&self, change: impl FnOnce(&mut Config)) {
        change(Arc::make_mut(&mut self.config.write()));
    }

    pub(crate) fn note(&self, write: impl FnOnce(&mut Record)) {
        if !self.config.read().is_forgetful {
            write(&mut self.record.lock());
        }
    }

    pub(crate) fn next_number(&self) -> u64 {
        self.counter.fetch_add(1, Ordering::Relaxed)
    }

    pub(crate) fn open_session(&self) -> String {
        let id = format!("session-{:016x}", rand::random::<u64>());
        self.sessions.lock().insert(id.clone(), None);
        id
    }
}
