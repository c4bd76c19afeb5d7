//! A connector as an admin describes it.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;
use write_gate::PolicySpec;

use crate::{
    Auth, Error, Result, Secret,
    limits::{MAX_CALL_SECONDS, MAX_CONNECTOR_BYTES, MAX_DESCRIPTION_CHARS, MAX_PROVIDED},
    records::encode,
};

const DEFAULT_NAME: &str = "custom_mcp";
const MIN_OUTPUT_CAP: usize = 200;

/// A connector's settings.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct ConnectorSpec {
    /// Matches `[a-z][a-z0-9_-]*`, has no `__` and does not end in `_`. The default is `custom_mcp`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The server's MCP endpoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// What the connector is good for, written for the model.
    pub description: String,
    /// A bearer token. It is sealed and never returned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<Secret>,
    /// Headers for every request; a value may be `{"$expr": "…"}`. Sealed and never returned.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, Value>,
    /// OAuth, for each user or for the app. `{}` turns it on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth: Option<Auth>,
    /// False starts at `initialize` without trying `server/discover`. The default is true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol_version_discovery: Option<bool>,
    /// Which of the server's tools exist for agents.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<ToolFilter>,
    /// Arguments that the application owns, on every call; any value may be `{"$expr": "…"}`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub provided_arguments: BTreeMap<String, Value>,
    /// The approval policy.
    pub approval: PolicySpec,
    /// Sends the caller in `eve-forwarded-principal`.
    pub forward_principal: bool,
    /// A CEL expression that picks the callers who have this connector.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub visible_when: Option<String>,
    /// Caps `output` at this many bytes; the rest is read by a handle.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_output_bytes: Option<usize>,
    /// The deadline of a call. The default is 300.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u32>,
    /// Calls in flight from one replica. The default is 10000.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_in_flight: Option<u32>,
}

/// Headers and URLs hold secrets.
impl std::fmt::Debug for ConnectorSpec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ConnectorSpec").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Exact tool names, to keep or to drop. Give one of the two.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ToolFilter {
    /// Only these exist.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow: Option<BTreeSet<String>>,
    /// These do not exist.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block: Option<BTreeSet<String>>,
}

impl ConnectorSpec {
    /// The name, given or not.
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(DEFAULT_NAME)
    }

    /// Whether the filter keeps a tool that goes by these names.
    pub(crate) fn keeps(&self, names: [&str; 2]) -> bool {
        let has = |list: &BTreeSet<String>| names.iter().any(|name| list.contains(*name));
        self.tools.as_ref().is_none_or(|ToolFilter { allow, block }| {
            allow.as_ref().is_none_or(has) && !block.as_ref().is_some_and(has)
        })
    }

    pub(super) fn parse_url(&self) -> Result<Url> {
        let invalid = |problem: &str| Error::invalid("url", problem);
        let text = self.url.as_deref().ok_or_else(|| invalid("it is required"))?;
        let example = "it should look like https://mcp.example.com/mcp";
        let mut url = Url::parse(text).map_err(|error| invalid(&format!("{error}; {example}")))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(invalid(example));
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(invalid("put credentials in token or headers, where they are kept secret"));
        }
        url.set_fragment(None);
        Ok(url)
    }

    /// Checks what needs no compiling.
    pub(super) fn check(&self) -> Result<()> {
        let require = |holds: bool, field, problem: String| {
            if holds { Ok(()) } else { Err(Error::invalid(field, problem)) }
        };
        require(
            encode(self).len() <= MAX_CONNECTOR_BYTES,
            "connector",
            format!("its settings are over {MAX_CONNECTOR_BYTES} bytes"),
        )?;
        require(
            self.description.chars().count() <= MAX_DESCRIPTION_CHARS,
            "description",
            format!("it is over {MAX_DESCRIPTION_CHARS} characters"),
        )?;
        require(
            !matches!(self.tools, Some(ToolFilter { allow: Some(_), block: Some(_) })),
            "tools",
            "give allow or block, not both".into(),
        )?;
        require(
            self.timeout_seconds.is_none_or(|seconds| (1..=MAX_CALL_SECONDS).contains(&seconds)),
            "timeoutSeconds",
            format!("must be from 1 to {MAX_CALL_SECONDS}"),
        )?;
        for (field, named) in
            [("headers", &self.headers), ("providedArguments", &self.provided_arguments)]
        {
            require(
                named.len() <= MAX_PROVIDED,
                field,
                format!("there can be at most {MAX_PROVIDED}"),
            )?;
        }
        require(self.max_in_flight != Some(0), "maxInFlight", "must be at least 1".into())?;
        require(
            self.max_output_bytes.is_none_or(|bytes| bytes >= MIN_OUTPUT_CAP),
            "maxOutputBytes",
            format!("must be at least {MIN_OUTPUT_CAP}"),
        )
    }

    pub(super) fn without_secrets(&self) -> Self {
        let auth = self.auth.as_ref().map(Auth::without_secrets);
        Self { token: None, headers: BTreeMap::new(), auth, ..self.clone() }
    }
}

/// Changes to a [`ConnectorSpec`]. A field that is left out stays, and a null one is cleared.
#[derive(Clone, Default, Deserialize)]
pub struct ConnectorPatch(pub Map<String, Value>);

impl ConnectorPatch {
    pub(super) fn apply(&self, spec: &ConnectorSpec) -> Result<ConnectorSpec> {
        let mut fields: Map<String, Value> = serde_json::from_slice(&encode(spec))
            .map_err(|error| Error::invalid("connector", error))?;
        for (field, value) in &self.0 {
            if value.is_null() {
                fields.remove(field);
            } else {
                fields.insert(field.clone(), value.clone());
            }
        }
        serde_path_to_error::deserialize(Value::Object(fields)).map_err(Error::malformed)
    }
}

impl JsonSchema for ConnectorPatch {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "ConnectorPatch".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        generator.subschema_for::<ConnectorSpec>()
    }
}
