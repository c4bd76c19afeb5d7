//! What a caller asks for.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use mcp_proto::Arguments;
use schemars::JsonSchema;
use serde::Deserialize;
use write_gate::Session;

use crate::{
    Caller, Error, Result,
    limits::MAX_WAIT_SECONDS,
    names::{check_label, random_id},
    ports::ProgressSink,
};

/// A call to make.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CallRequest {
    /// `<connector>__<tool>`.
    pub tool: String,
    /// Its arguments.
    #[serde(default)]
    pub arguments: Arguments,
    /// Makes repeats safe: a write runs at most once under one id. Left out, one is made.
    #[serde(default)]
    pub call_id: Option<String>,
    /// The conversation that the call belongs to, for policies and expressions.
    #[serde(default)]
    pub session_id: Option<String>,
    /// How long to wait for a person if the call is held, up to 600.
    #[serde(default)]
    pub wait_seconds: u32,
    /// Whether the answer should carry the server's own `result` as well as `output`.
    #[serde(default)]
    pub include_result: bool,
}

/// What an interface passes through to the server, and hears back from it.
#[derive(Clone, Default)]
pub struct CallContext {
    /// Receives the server's progress reports.
    pub progress: Option<ProgressSink>,
    /// The W3C trace context.
    pub traceparent: Option<String>,
    /// Set if the caller may have no way to name a call. When a person's answers finish it in the
    /// caller's absence, the next identical call then gets its result, and is not a new call.
    pub repeats_without_id: bool,
}

/// A checked request.
pub(super) struct Intent {
    pub(super) call_id: Arc<str>,
    /// Whether the caller chose the id.
    pub(super) is_named: bool,
    pub(super) tool: String,
    /// As the agent sent them.
    pub(super) arguments: Arguments,
    pub(super) session: Arc<Session>,
    pub(super) wait: Duration,
    pub(super) context: CallContext,
    pub(super) began: Timestamp,
}

impl Intent {
    pub(super) fn new(request: CallRequest, context: CallContext, caller: &Caller) -> Result<Self> {
        let CallRequest { tool, arguments, call_id, session_id, wait_seconds, .. } = request;
        for (field, text) in [("callId", &call_id), ("sessionId", &session_id)] {
            text.as_ref().map_or(Ok(()), |text| check_label(field, text))?;
        }
        // In a link, these would be read as steps in the path.
        if matches!(call_id.as_deref(), Some("." | "..")) {
            return Err(Error::invalid("callId", "it cannot be . or .."));
        }
        Ok(Self {
            is_named: call_id.is_some(),
            call_id: call_id.unwrap_or_else(|| random_id("call_")).into(),
            session: caller.session(session_id),
            wait: checked_wait(wait_seconds)?,
            began: Timestamp::now(),
            tool,
            arguments,
            context,
        })
    }
}

pub(super) fn checked_wait(seconds: u32) -> Result<Duration> {
    if seconds > MAX_WAIT_SECONDS {
        return Err(Error::invalid("waitSeconds", format!("must be at most {MAX_WAIT_SECONDS}")));
    }
    Ok(Duration::from_secs(seconds.into()))
}
