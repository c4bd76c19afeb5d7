//! Spans in OTLP's JSON encoding.

use connector_model::{
    Status,
    ports::{Span, SpanKind},
};
use serde_json::{Value, json};

const KIND_SERVER: u8 = 2;
const KIND_CLIENT: u8 = 3;
const STATUS_UNSET: u8 = 0;
const STATUS_ERROR: u8 = 2;

/// An `ExportTraceServiceRequest`.
pub(super) fn request(spans: &[Span]) -> Value {
    let (name, version) = ("mcp-connector", env!("CARGO_PKG_VERSION"));
    let resource = attributes([("service.name", Some(name)), ("service.version", Some(version))]);
    let spans: Vec<_> = spans.iter().map(span).collect();
    let scope = json!({ "scope": { "name": name, "version": version }, "spans": spans });
    json!({ "resourceSpans": [{ "resource": { "attributes": resource }, "scopeSpans": [scope] }] })
}

fn span(span: &Span) -> Value {
    let is_error = matches!(span.status, None | Some(Status::Failed | Status::OutcomeUnknown));
    let outcome = span.status.map(|status| status.outcome(false).as_str());
    json!({
        "traceId": format!("{:032x}", span.trace_id),
        "spanId": format!("{:016x}", span.id),
        "parentSpanId": span.parent_id.map(|id| format!("{id:016x}")).unwrap_or_default(),
        "name": span.tool.as_ref().map_or("tools/call".into(), |tool| format!("tools/call {tool}")),
        "kind": match span.kind {
            SpanKind::Call => KIND_SERVER,
            SpanKind::Send => KIND_CLIENT,
        },
        "startTimeUnixNano": span.start.as_nanosecond().to_string(),
        "endTimeUnixNano": span.end.as_nanosecond().to_string(),
        "status": { "code": if is_error { STATUS_ERROR } else { STATUS_UNSET } },
        "attributes": attributes([
            ("mcp.method.name", Some("tools/call")),
            ("gen_ai.tool.name", span.tool.as_deref()),
            ("gen_ai.tool.call.id", span.call_id.as_deref()),
            ("mcp_connector.workspace", Some(&span.workspace)),
            ("mcp_connector.status", outcome),
            ("mcp_connector.gate", span.gate.map(|gate| gate.as_str())),
        ]),
    })
}

fn attributes<const N: usize>(pairs: [(&str, Option<&str>); N]) -> Value {
    let set = pairs.into_iter().filter_map(|(key, value)| Some((key, value?)));
    set.map(|(key, value)| json!({ "key": key, "value": { "stringValue": value } })).collect()
}
