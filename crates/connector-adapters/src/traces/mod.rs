//! Traces, exported in batches as OTLP over HTTP.

mod encode;

use std::{
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use connector_model::ports::{Span, Tracer};
use http::{HeaderMap, HeaderValue, Request, header::CONTENT_TYPE};
use mcp_transport::{GuardError, HttpClient, Limits};
use parking_lot::Mutex;

const TRACES_PATH: &str = "/v1/traces";
const INTERVAL: Duration = Duration::from_secs(1);
const EXPORT_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_BATCH: usize = 2_048;
/// Past this, spans are dropped: a slow collector must cost calls nothing.
const MAX_QUEUED: usize = 32_768;

/// Sends spans to an OpenTelemetry collector.
pub struct OtlpTracer {
    http: HttpClient,
    url: String,
    headers: HeaderMap,
    ratio: f64,
    queued: Mutex<Vec<Span>>,
    /// Held during an export, so that a flush also waits for the one before it.
    exporting: tokio::sync::Mutex<()>,
    is_failing: AtomicBool,
}

impl OtlpTracer {
    /// Makes one for the collector at `url`, with or without `/v1/traces`. It does no I/O.
    ///
    /// `headers` go with each request. `ratio` is the share of calls to trace, of those whose
    /// caller sent no `traceparent`.
    pub fn new(
        http: HttpClient,
        url: &str,
        mut headers: HeaderMap,
        ratio: f64,
    ) -> Result<Self, GuardError> {
        let mut url = http.guard().check_url(url)?;
        let base = url.path().trim_end_matches('/').trim_end_matches(TRACES_PATH);
        url.set_path(&format!("{base}{TRACES_PATH}"));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        Ok(Self {
            http,
            url: url.into(),
            headers,
            ratio,
            queued: Mutex::default(),
            exporting: tokio::sync::Mutex::default(),
            is_failing: AtomicBool::new(false),
        })
    }

    /// Exports in the background from now on, until it is dropped.
    pub fn start(self: &Arc<Self>) {
        tokio::spawn(keep_flushing(Arc::downgrade(self)));
    }

    /// Exports what is queued. What the collector does not take is lost.
    pub async fn flush(&self) {
        let _turn = self.exporting.lock().await;
        let spans = std::mem::take(&mut *self.queued.lock());
        for batch in spans.chunks(MAX_BATCH) {
            let exported = self.export(batch).await;
            let was_failing = self.is_failing.swap(exported.is_err(), Relaxed);
            match exported {
                Ok(()) => {}
                Err(_) if was_failing => return,
                Err(error) => return tracing::warn!(error, "traces are being dropped"),
            }
        }
    }

    async fn export(&self, spans: &[Span]) -> Result<(), String> {
        let request = Request::post(&self.url).body(encode::request(spans).to_string().into());
        let mut request = request.map_err(|error| error.to_string())?;
        request.headers_mut().clone_from(&self.headers);
        let limits = Limits { timeout: EXPORT_TIMEOUT, ..Limits::default() };
        let reply = self.http.send_with(request, limits).await;
        let status = reply.map_err(|error| error.to_string())?.status();
        status.is_success().then_some(()).ok_or_else(|| format!("the collector answered {status}"))
    }
}

impl Tracer for OtlpTracer {
    fn samples(&self) -> bool {
        rand::random::<f64>() < self.ratio
    }

    fn record(&self, span: Span) {
        let mut queued = self.queued.lock();
        if queued.len() < MAX_QUEUED {
            queued.push(span);
        }
    }
}

async fn keep_flushing(tracer: Weak<OtlpTracer>) {
    loop {
        tokio::time::sleep(INTERVAL).await;
        let Some(tracer) = tracer.upgrade() else { return };
        tracer.flush().await;
    }
}
