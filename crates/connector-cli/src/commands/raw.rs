//! `api`: any request, with the service and the key found as for other commands.

use anyhow::Result;
use reqwest::Method;
use serde_json::value::RawValue;

use super::values;
use crate::{Connection, terminal};

#[derive(clap::Args)]
pub(crate) struct Raw {
    #[arg(value_parser = ["GET", "POST", "PUT", "PATCH", "DELETE"], ignore_case = true)]
    method: String,
    /// Below the workspace, such as credits; or from the root, such as /v1/workspaces
    path: String,
    /// JSON, @FILE, or - for standard input
    body: Option<String>,
}

impl Raw {
    pub(crate) async fn run(self, to: &Connection) -> Result<()> {
        let (path, query) = self.path.split_once('?').unwrap_or((&self.path, ""));
        let start = if path.starts_with('/') { to.root()? } else { to.workspace()? };
        let route = path
            .split('/')
            .filter(|segment| !segment.is_empty())
            .fold(start, |route, segment| route.at([segment]));
        let route = url::form_urlencoded::parse(query.as_bytes())
            .fold(route, |route, (name, value)| route.query(&name, Some(value)));
        let mut request = route.request(self.method.to_uppercase().parse::<Method>()?);
        if let Some(body) = &self.body {
            request = request.json(&values::json::<Box<RawValue>>("the body", body)?);
        }
        route.send(request).await?.text().await?.lines().try_for_each(terminal::print)
    }
}
