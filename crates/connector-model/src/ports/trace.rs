//! Traces of calls. A span holds names and times, and nothing that was sent or answered.

use std::sync::Arc;

use jiff::Timestamp;
use write_gate::Gate;

use crate::Status;

/// Takes finished spans. It is on the path of every call, and must not block.
pub trait Tracer: Send + Sync {
    /// Whether to trace a call whose caller has not decided that.
    fn samples(&self) -> bool;

    /// Takes one.
    fn record(&self, span: Span);
}

/// What a span covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SpanKind {
    /// A request to make, resume or answer a call, with any wait for a person.
    Call,
    /// The part of that spent on the connector's server.
    Send,
}

/// A stretch of work.
#[derive(Debug, Clone)]
pub struct Span {
    /// What it covers.
    pub kind: SpanKind,
    /// The trace that it belongs to.
    pub trace_id: u128,
    /// Names it in the trace.
    pub id: u64,
    /// The span that caused it.
    pub parent_id: Option<u64>,
    /// When it began.
    pub start: Timestamp,
    /// When it ended.
    pub end: Timestamp,
    /// The workspace.
    pub workspace: Arc<str>,
    /// The call.
    pub call_id: Option<Arc<str>>,
    /// The tool's qualified name, if there is such a tool.
    pub tool: Option<Arc<str>>,
    /// How the call stood at the end; none if the request was cancelled or turned down.
    pub status: Option<Status>,
    /// The gate that refused the call.
    pub gate: Option<Gate>,
}
