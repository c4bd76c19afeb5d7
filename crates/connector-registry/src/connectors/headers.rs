//! The headers of a connector's requests.

use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue, header::AUTHORIZATION};
use mcp_proto::{FORWARDED_PRINCIPAL_HEADER, Forwarded};
use serde_json::Value;
use write_gate::{Scope, Session, Template};

use connector_model::{ConnectorSpec, Error, Result, Secret, names::quote};

/// Headers that frame the request or belong to the protocol.
const RESERVED: &[&str] = &[
    "accept",
    "accept-encoding",
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "host",
    "last-event-id",
    "mcp-method",
    "mcp-name",
    "mcp-protocol-version",
    "mcp-session-id",
    "te",
    "transfer-encoding",
    "upgrade",
    FORWARDED_PRINCIPAL_HEADER,
];

pub(crate) struct Headers {
    fixed: Arc<HeaderMap>,
    computed: Vec<(HeaderName, Template)>,
    forwards_principal: bool,
}

impl Headers {
    pub(super) fn compile(spec: &ConnectorSpec) -> Result<Self> {
        let (mut fixed, mut computed) = (HeaderMap::new(), Vec::new());
        for (name, value) in &spec.headers {
            let invalid =
                |problem: String| Error::invalid("headers", format!("{}: {problem}", quote(name)));
            let name = HeaderName::try_from(name.trim())
                .map_err(|_| invalid("this is not a header name".into()))?;
            if RESERVED.contains(&name.as_str()) || name.as_str().starts_with("mcp-param-") {
                return Err(invalid("the protocol sets this header".into()));
            }
            if name == AUTHORIZATION && spec.token.is_some() {
                return Err(invalid("give this header or a token, not both".into()));
            }
            let template = Template::compile(value).map_err(|error| invalid(error.to_string()))?;
            match template.constant() {
                Some(value) => {
                    fixed.extend(header_value(value).map_err(invalid)?.map(|v| (name, v)))
                }
                None => computed.push((name, template)),
            }
        }
        if let Some(token) = &spec.token {
            fixed.insert(AUTHORIZATION, bearer(token)?);
        }
        Ok(Self { fixed: fixed.into(), computed, forwards_principal: spec.forward_principal })
    }

    pub(super) fn depend_on_session(&self) -> bool {
        !self.computed.is_empty() || self.forwards_principal
    }

    /// The headers of a call. Fails, naming the header, if one cannot be made.
    pub(crate) fn for_call(&self, scope: Scope<'_>) -> Result<Arc<HeaderMap>, String> {
        self.render(scope, Err)
    }

    /// The headers of a listing, which leave out those that only a call can fill in.
    pub(crate) fn for_listing(&self, session: &Session) -> Result<Arc<HeaderMap>, String> {
        self.render(Scope { session, tool_name: "", call_id: "" }, |_| Ok(()))
    }

    fn render(
        &self,
        scope: Scope<'_>,
        failed: impl Fn(String) -> Result<(), String>,
    ) -> Result<Arc<HeaderMap>, String> {
        if !self.depend_on_session() {
            return Ok(self.fixed.clone());
        }
        let mut headers = HeaderMap::clone(&self.fixed);
        for (name, template) in &self.computed {
            let value = template.render(scope).map_err(|error| error.to_string());
            match value.and_then(|value| header_value(&value)) {
                // What is computed from the caller is an id more often than a key, however random it
                // looks. Unmarked, it is cut from results only if the header's name calls for that.
                Ok(value) => headers.extend(value.map(|mut value| {
                    value.set_sensitive(name == AUTHORIZATION);
                    (name.clone(), value)
                })),
                Err(problem) => failed(format!("the connector's {name} header failed: {problem}"))?,
            }
        }
        if let (true, Some(current)) = (self.forwards_principal, &scope.session.current) {
            let initiator = scope.session.initiator.clone();
            let forwarded = Forwarded { current: current.clone(), initiator };
            let encoded = forwarded.encode().map_err(|error| error.to_string())?;
            headers.insert(FORWARDED_PRINCIPAL_HEADER, sensitive(&encoded)?);
        }
        Ok(headers.into())
    }
}

/// The `Authorization` value of a token, as it may have been pasted.
pub(crate) fn bearer(token: &Secret) -> Result<HeaderValue> {
    let token = token.expose().trim();
    let token = match token.split_once(' ') {
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("bearer") => rest.trim_start(),
        _ => token,
    };
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        let rule = "it must be visible ASCII with no spaces; use headers for other schemes";
        return Err(Error::invalid("token", rule));
    }
    sensitive(format!("Bearer {token}")).map_err(|problem| Error::invalid("token", problem))
}

/// Null leaves the header out, and anything but a string is sent as JSON.
fn header_value(value: &Value) -> Result<Option<HeaderValue>, String> {
    match value {
        Value::Null => Ok(None),
        Value::String(text) => sensitive(text.trim()).map(Some),
        other => sensitive(other.to_string()).map(Some),
    }
}

fn sensitive(text: impl AsRef<[u8]>) -> Result<HeaderValue, String> {
    let mut value =
        HeaderValue::from_bytes(text.as_ref()).map_err(|_| "the value has a control character")?;
    value.set_sensitive(true);
    Ok(value)
}
