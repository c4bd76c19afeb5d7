//! Resources and prompts, as an agent has them.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use connector_model::{Listed, Lists, QueryView, Status};
use serde_json::{Value, json};

use super::values::pair;
use crate::{
    Connection, Exit,
    api::{Api, Reply},
    terminal,
};

const MAX_PAGES: usize = 5_000;

#[derive(clap::Subcommand)]
pub(crate) enum Resources {
    /// List the resources of every connector, or of one
    List { connector: Option<String> },
    /// List the templates of resources' URIs
    Templates { connector: Option<String> },
    /// Print a resource. --json gives a binary one in base64
    Read { connector: String, uri: String },
}

#[derive(clap::Subcommand)]
pub(crate) enum Prompts {
    /// List the prompts of every connector, or of one
    List { connector: Option<String> },
    /// Fill in a prompt, and print its messages
    Get {
        connector: String,
        name: String,
        /// Its arguments
        #[arg(value_name = "NAME=VALUE", value_parser = pair)]
        arguments: Vec<(String, String)>,
    },
}

impl Resources {
    pub(crate) async fn run(self, to: &Connection) -> Result<Exit> {
        let resources = to.workspace_as_agent()?.at(["resources"]);
        match self {
            Self::List { connector } => list(to, resources, connector, "resources", "uri").await,
            Self::Templates { connector } => {
                let templates = resources.at(["templates"]);
                list(to, templates, connector, "resourceTemplates", "uriTemplate").await
            }
            Self::Read { connector, uri } => {
                let body = json!({ "connector": connector, "uri": uri });
                show(to, &resources.at(["read"]).post(&body).await?, "contents", content)
            }
        }
    }
}

impl Prompts {
    pub(crate) async fn run(self, to: &Connection) -> Result<Exit> {
        let prompts = to.workspace_as_agent()?.at(["prompts"]);
        match self {
            Self::List { connector } => list(to, prompts, connector, "prompts", "name").await,
            Self::Get { connector, name, arguments } => {
                let arguments = BTreeMap::from_iter(arguments);
                let body = json!({ "connector": connector, "name": name, "arguments": arguments });
                let message = |it: &Value| {
                    format!("{}: {}", terminal::cell(&it["role"]), content(&it["content"]))
                };
                show(to, &prompts.at(["get"]).post(&body).await?, "messages", message)
            }
        }
    }
}

/// Prints every page of the entries under `key`. It fails if a connector's are missing.
async fn list(
    to: &Connection,
    api: Api,
    connector: Option<String>,
    key: &str,
    id: &str,
) -> Result<Exit> {
    let (api, mut cursor) = (api.query("connector", connector), None::<String>);
    let (mut entries, mut exit) = (Vec::<Reply>::new(), Exit::Success);
    for _ in 0..MAX_PAGES {
        let page = api.clone().query("cursor", cursor).get().await?;
        entries.append(&mut page.field(key)?);
        let Lists { unavailable, next_cursor } = page.read()?;
        for failed in &unavailable {
            exit = explain(failed);
        }
        cursor = next_cursor;
        if cursor.is_none() {
            let cells = |Listed { connector, mut entry }| {
                (connector, entry.remove(id), entry.remove("description"))
            };
            let heading = id.to_uppercase();
            to.output().list(
                key,
                &entries,
                &["CONNECTOR", &heading, "DESCRIPTION"],
                cells,
                "There are none.",
            )?;
            return Ok(exit);
        }
    }
    bail!("a server's list does not end after {MAX_PAGES} pages")
}

/// Prints the items under `key` in a server's result, or why there is none.
fn show(
    to: &Connection,
    reply: &Reply,
    key: &str,
    item: impl Fn(&Value) -> String,
) -> Result<Exit> {
    let view: QueryView = reply.read()?;
    if to.output().json {
        terminal::print(reply.text())?;
    } else if let Some(result) = &view.result {
        let result: Value = mcp_proto::from_foreign(result.get().as_bytes())?;
        for each in result[key].as_array().into_iter().flatten() {
            terminal::print(&item(each))?;
        }
    }
    Ok(if view.status == Status::Completed { Exit::Success } else { explain(&view) })
}

fn explain(failed: &QueryView) -> Exit {
    let (exit, advice) = match &failed.sign_in_url {
        Some(url) => (Exit::Waiting, format!("; sign in at {}", terminal::cell(url))),
        None if failed.status == Status::Refused => (Exit::Refused, String::new()),
        None => (Exit::Failed, String::new()),
    };
    terminal::note(&format!("{}: {}{advice}", failed.connector, terminal::cell(&failed.reason)));
    exit
}

/// The text of a block or of a resource's content, or else what it is.
fn content(block: &Value) -> String {
    let inner = block.get("resource").unwrap_or(block);
    let about =
        || format!("[{} {}]", terminal::cell(&inner["mimeType"]), terminal::cell(&inner["uri"]));
    inner["text"].as_str().map_or_else(about, str::to_owned)
}
