//! What an endpoint offers, and under which names.

use std::sync::Arc;

use mcp_proto::text::clean;

use super::reply::Fault;

/// Starts the URI of a resource where several servers' are offered. The server's own URI follows
/// the connector's name unchanged, so a template stays a template.
const URI_PREFIX: &str = "mcp-connector://";
const SEPARATOR: &str = "__";

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Surface {
    /// Every connector, with the tools behind `search_tools` and `call_tool`.
    Search,
    /// Every connector, with each tool under its qualified name.
    Tools,
    /// One connector, under its server's own names and URIs.
    Connector(Arc<str>),
}

impl Surface {
    pub(super) fn connector(&self) -> Option<&str> {
        match self {
            Self::Connector(name) => Some(name),
            Self::Search | Self::Tools => None,
        }
    }

    /// What stands before each of a connector's URIs here.
    pub(super) fn uri_prefix(&self, connector: &str) -> String {
        if self.connector().is_some() { String::new() } else { format!("{URI_PREFIX}{connector}/") }
    }

    /// What stands before the name of each of its prompts.
    pub(super) fn name_prefix(&self, connector: &str) -> String {
        if self.connector().is_some() { String::new() } else { format!("{connector}{SEPARATOR}") }
    }

    /// The connector that a client means by `uri`, and the URI that its server knows.
    pub(super) fn split_uri(&self, uri: &str) -> Result<(String, String), Fault> {
        let split = || uri.strip_prefix(URI_PREFIX)?.split_once('/');
        self.split(uri, split).ok_or_else(|| {
            let form =
                format!("a resource's URI here is {URI_PREFIX}<connector>/<its server's URI>");
            let mut fault = Fault::invalid(form);
            fault.error.data = serde_json::json!({ "uri": clean(uri, 1_000) });
            fault
        })
    }

    /// Likewise for a prompt's name.
    pub(super) fn split_name(&self, name: &str) -> Result<(String, String), Fault> {
        self.split(name, || name.split_once(SEPARATOR))
            .ok_or_else(|| Fault::invalid("a prompt's name here is <connector>__<prompt>"))
    }

    fn split<'a>(
        &'a self,
        whole: &'a str,
        split: impl FnOnce() -> Option<(&'a str, &'a str)>,
    ) -> Option<(String, String)> {
        let (connector, own) = self.connector().map(|only| (only, whole)).or_else(split)?;
        Some((connector.into(), own.into()))
    }
}
