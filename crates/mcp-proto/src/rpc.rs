//! JSON-RPC envelopes, for clients and servers alike.

use std::borrow::Cow;

use bytes::Bytes;
use serde::{Deserialize, Serialize, de::Error as _};
use serde_json::Value;

use crate::{
    Object, Raw, Revision, ToolReply,
    repair::decodable,
    scan::{Scanner, utf8, without_half_pairs},
};

/// One JSON-RPC message, borrowed from the bytes that it came in.
#[derive(Debug)]
pub enum Message<'a> {
    /// It wants a response.
    Request {
        /// What the response must echo.
        id: RequestId,
        /// What is asked.
        method: Cow<'a, str>,
        /// Its parameters, with distinct keys; empty if there were none.
        params: Object<'a>,
    },
    /// It wants none.
    Notification {
        /// What is announced.
        method: Cow<'a, str>,
        /// Its parameters, with distinct keys; empty if there were none.
        params: Object<'a>,
    },
    /// It answers a request.
    Response {
        /// The request's id, if it is a string or number. Some servers give none, or a wrong one.
        id: Option<RequestId>,
        /// The result of any method but `tools/call` is [`ToolReply::Complete`].
        outcome: Result<ToolReply, RpcError>,
    },
}

/// Why some bytes are not a [`Message`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MessageError {
    /// They are not UTF-8.
    #[error("the message is not UTF-8: {0}")]
    Encoding(#[from] std::str::Utf8Error),
    /// They are not JSON, or a field has the wrong type or appears twice.
    #[error("the message is not valid JSON-RPC: {0}")]
    Json(#[from] serde_json::Error),
    /// They are a list of messages.
    #[error("JSON-RPC batches are not supported; send one message at a time")]
    Batch,
    /// `params` names a key twice.
    #[error("the key {0:?} appears twice in params")]
    DuplicateKey(String),
    /// They are JSON of another kind.
    #[error("the message is not valid JSON-RPC: {0}")]
    Shape(&'static str),
}

/// The members that JSON-RPC gives a meaning.
#[derive(Default)]
struct Envelope<'a> {
    jsonrpc: Option<Member<'a>>,
    id: Option<Member<'a>>,
    method: Option<Member<'a>>,
    params: Option<Member<'a>>,
    result: Option<Member<'a>>,
    error: Option<Member<'a>>,
    repeated: Option<Cow<'a, str>>,
    has_half_pairs: bool,
}

/// A value, and its members if it is an object.
type Member<'a> = (Raw<'a>, Option<Object<'a>>);

impl<'a> Message<'a> {
    /// Reads one message in a single pass. A result shares the memory of `bytes`.
    ///
    /// In a response, half of a surrogate pair becomes U+FFFD.
    pub fn parse(bytes: &'a Bytes) -> Result<Self, MessageError> {
        let text = utf8(bytes)?;
        if text.trim_ascii_start().starts_with('[') {
            return Err(MessageError::Batch);
        }
        let mut envelope = Scanner::whole(text, Envelope::scan)?;
        if let Some(key) = envelope.repeated {
            return Err(serde_json::Error::custom(format!("{key} appears twice")).into());
        }
        let params = object(envelope.params.take(), "params must be an object")?;
        let has_result = envelope.result.is_some();
        let result = object(envelope.result.take(), "result must be an object")?;
        let error = object(envelope.error.take(), "error must be an object")?;
        let error =
            error.map(|it| serde_json::from_str(&decodable(it.json().get()))).transpose()?;
        if let Some(method) = value(&envelope.method) {
            return envelope.into_call(method, params.unwrap_or_default());
        }
        let is_rpc = value(&envelope.jsonrpc).is_some() || envelope.id.is_some();
        let outcome = match error {
            Some(error) if is_rpc => Err(error),
            None if is_rpc && has_result && envelope.has_half_pairs => {
                let json = without_half_pairs(result.unwrap_or_default().json().get());
                let json = Bytes::from(json);
                Ok(ToolReply::read(json.clone(), &Object::parse(utf8(&json)?)?)?)
            }
            None if is_rpc && has_result => {
                let shared = result.as_ref().map(|it| bytes.slice_ref(it.json().get().as_bytes()));
                let json = shared.unwrap_or(Bytes::from_static(b"{}"));
                Ok(ToolReply::read(json, &result.unwrap_or_default())?)
            }
            _ => return Err(MessageError::Shape("it is neither a request nor a response")),
        };
        Ok(Self::Response { id: value(&envelope.id).and_then(RequestId::from_raw), outcome })
    }
}

impl<'a> Envelope<'a> {
    fn scan(scanner: &mut Scanner<'a>) -> Option<Self> {
        let mut envelope = Self::default();
        scanner.object(|scanner, key| {
            let member = match &*key {
                "jsonrpc" => &mut envelope.jsonrpc,
                "id" => &mut envelope.id,
                "method" => &mut envelope.method,
                "params" => &mut envelope.params,
                "result" => &mut envelope.result,
                "error" => &mut envelope.error,
                _ => return scanner.value().map(drop),
            };
            if member.replace(Object::scan_any(scanner)?).is_some() {
                envelope.repeated = Some(key);
            }
            Some(())
        })?;
        envelope.has_half_pairs = scanner.half_pairs != 0;
        Some(envelope)
    }

    fn into_call(self, method: Raw<'a>, params: Object<'a>) -> Result<Message<'a>, MessageError> {
        if value(&self.jsonrpc).and_then(Raw::text).as_deref() != Some("2.0") {
            return Err(MessageError::Shape("jsonrpc must be \"2.0\""));
        }
        let method = method.text().ok_or(MessageError::Shape("method must be a string"))?;
        if let Some(key) = params.duplicate_key() {
            return Err(MessageError::DuplicateKey(key));
        }
        match self.id.map(|(id, _)| RequestId::from_raw(id)) {
            None => Ok(Message::Notification { method, params }),
            Some(Some(id)) => Ok(Message::Request { id, method, params }),
            Some(None) => Err(MessageError::Shape("id must be a string or a number")),
        }
    }
}

/// `null` counts as absent.
fn value<'a>(member: &Option<Member<'a>>) -> Option<Raw<'a>> {
    member.as_ref().map(|(value, _)| *value).filter(|value| value.get() != "null")
}

fn object<'a>(
    member: Option<Member<'a>>,
    rule: &'static str,
) -> Result<Option<Object<'a>>, MessageError> {
    let is_given = value(&member).is_some();
    match member.and_then(|(_, object)| object) {
        None if is_given => Err(MessageError::Shape(rule)),
        object => Ok(object),
    }
}

/// A request's id, exactly as it was written.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct RequestId(Box<str>);

impl RequestId {
    /// The id in `raw`, if that is a string or a number.
    pub fn from_raw(raw: Raw<'_>) -> Option<Self> {
        let is_id = matches!(raw.get().bytes().next(), Some(b'"' | b'-' | b'0'..=b'9'));
        is_id.then(|| Self(raw.get().into()))
    }

    /// Its JSON text.
    pub fn as_json(&self) -> &str {
        &self.0
    }

    /// The number that it stands for, even if it came back as a string.
    pub fn number(&self) -> Option<u64> {
        self.0.trim_matches('"').trim_end_matches(".0").parse().ok()
    }

    /// The response that carries `result`, which must be a JSON object.
    pub fn reply(&self, result: &[u8]) -> Vec<u8> {
        response(self.as_json(), "result", result)
    }
}

/// A JSON-RPC error.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message} (JSON-RPC error {code})")]
pub struct RpcError {
    /// Its kind; see the constants.
    pub code: i64,
    /// What its sender says about it.
    #[serde(default)]
    pub message: String,
    /// Details, or null. Those over [`MAX_DETAIL_VALUES`](crate::MAX_DETAIL_VALUES) are dropped.
    #[serde(
        default,
        deserialize_with = "crate::size::detail_or_null",
        skip_serializing_if = "Value::is_null"
    )]
    pub data: Value,
}

impl RpcError {
    /// The message was not JSON.
    pub const PARSE_ERROR: i64 = -32700;
    /// The message was not a request.
    pub const INVALID_REQUEST: i64 = -32600;
    /// There is no such method.
    pub const METHOD_NOT_FOUND: i64 = -32601;
    /// The parameters are wrong.
    pub const INVALID_PARAMS: i64 = -32602;
    /// The receiver failed.
    pub const INTERNAL_ERROR: i64 = -32603;
    /// An `Mcp-*` header is missing or disagrees with the body.
    pub const HEADER_MISMATCH: i64 = -32020;
    /// The request needs a capability that the client did not declare.
    pub const MISSING_CAPABILITY: i64 = -32021;
    /// The server does not speak the request's revision.
    pub const UNSUPPORTED_VERSION: i64 = -32022;

    /// An error without details.
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: Value::Null }
    }

    /// The error for a request in a revision that is not among `supported`.
    pub fn unsupported_version(requested: &str, supported: &[Revision]) -> Self {
        let data = serde_json::json!({ "supported": supported, "requested": requested });
        Self { data, ..Self::new(Self::UNSUPPORTED_VERSION, "Unsupported protocol version") }
    }

    /// Whether only a modern server sends this code.
    pub fn is_modern(&self) -> bool {
        (Self::UNSUPPORTED_VERSION..=Self::HEADER_MISMATCH).contains(&self.code)
    }

    /// The response that carries this error. Without an id, it has `null`.
    pub fn reply(&self, id: Option<&RequestId>) -> Vec<u8> {
        let error = serde_json::json!(self).to_string();
        response(id.map_or("null", RequestId::as_json), "error", error.as_bytes())
    }
}

impl From<MessageError> for RpcError {
    fn from(error: MessageError) -> Self {
        let code = match &error {
            MessageError::Encoding(_) => Self::PARSE_ERROR,
            MessageError::Json(json) if !json.is_data() => Self::PARSE_ERROR,
            _ => Self::INVALID_REQUEST,
        };
        Self::new(code, error.to_string())
    }
}

/// The notification `method` with `params`.
pub fn notification(method: &str, params: &Value) -> Vec<u8> {
    format!(r#"{{"jsonrpc":"2.0","method":{},"params":{params}}}"#, Value::from(method)).into()
}

fn response(id: &str, member: &str, value: &[u8]) -> Vec<u8> {
    let (id, member) = (id.as_bytes(), member.as_bytes());
    [br#"{"jsonrpc":"2.0","id":"#, id, b",\"", member, b"\":", value, b"}"].concat()
}
