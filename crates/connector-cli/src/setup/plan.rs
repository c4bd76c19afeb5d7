//! What is to become of each server in some clients' files.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use crate::{
    clients::{ClientFile, Entry, Inputs, Server, connector_name, private_endpoint},
    commands::values,
    terminal,
};

/// Where the values of variables come from, besides the environment.
#[derive(clap::Args)]
pub(super) struct Sources {
    /// The value of a ${input:ID}; repeatable
    #[arg(long = "input", value_name = "ID=VALUE", value_parser = values::pair)]
    inputs: Vec<(String, String)>,
}

pub(super) struct Item {
    pub(super) file: PathBuf,
    pub(super) entry: Entry,
    /// The connector that it becomes.
    pub(super) name: String,
    pub(super) fate: Fate,
}

pub(super) enum Fate {
    Planned(Server),
    Skipped(String),
    Failed(String),
    Ready { is_new: bool, tools: u64, wants_sign_in: bool },
}

pub(super) struct Plan(pub(super) Vec<Item>);

impl Plan {
    /// With `project`, the servers of other projects are left alone.
    pub(super) fn of(files: &[ClientFile], sources: &Sources, project: Option<&Path>) -> Self {
        let mut inputs = Inputs {
            known: sources.inputs.iter().cloned().collect(),
            declared: files.iter().flat_map(ClientFile::inputs).collect(),
            may_ask: terminal::is_attended(),
        };
        let mut items = Vec::new();
        for file in files {
            for entry in file.entries().into_iter().filter(|entry| !entry.is_ours()) {
                let fate = match (&entry.project, project) {
                    (Some(other), Some(here)) if !here.starts_with(other) => {
                        Fate::Skipped(format!("it belongs to the project {}", other.display()))
                    }
                    _ => Server::read(&entry, &mut inputs)
                        .map_or_else(|error| Fate::Skipped(format!("{error:#}")), Fate::Planned),
                };
                items.push(Item {
                    file: file.path().into(),
                    name: connector_name(&entry.name),
                    entry,
                    fate,
                });
            }
        }
        let mut plan = Self(items);
        plan.name_apart(|_, _| false);
        plan
    }

    /// Gives each distinct server a name of its own that is not `taken` by another server.
    pub(super) fn name_apart(&mut self, taken: impl Fn(&str, &Server) -> bool) {
        let mut named: Vec<(String, &Server)> = Vec::new();
        for Item { entry, name, fate, .. } in &mut self.0 {
            let Fate::Planned(server) = &*fate else { continue };
            if let Some((twin, _)) = named.iter().find(|(_, other)| *other == server) {
                name.clone_from(twin);
                continue;
            }
            let base = connector_name(&entry.name);
            let mut candidates =
                (1..).map(|n| if n == 1 { base.clone() } else { format!("{base}-{n}") });
            let is_free = |name: &String| {
                !taken(name, server) && named.iter().all(|(other, _)| other != name)
            };
            *name = candidates.find(is_free).unwrap_or_default();
            named.push((name.clone(), server));
        }
    }

    /// Each server that is still to be imported, once.
    pub(super) fn servers(&self) -> Vec<(String, Server)> {
        let mut servers: Vec<(String, Server)> = Vec::new();
        for item in &self.0 {
            if let Fate::Planned(server) = &item.fate
                && servers.iter().all(|(name, _)| *name != item.name)
            {
                servers.push((item.name.clone(), server.clone()));
            }
        }
        servers
    }

    /// The local hosts and ports that those servers are on.
    pub(super) fn local_endpoints(&self) -> Vec<String> {
        let endpoints = self.servers().into_iter().filter_map(|(_, server)| match server {
            Server::Remote(remote) => private_endpoint(&remote.url),
            Server::Local(_) => None,
        });
        endpoints.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    /// Settles every entry that was planned as the connector `name`.
    pub(super) fn settle(&mut self, name: &str, fate: impl Fn() -> Fate) {
        let planned = self
            .0
            .iter_mut()
            .filter(|item| item.name == name && matches!(item.fate, Fate::Planned(_)));
        planned.for_each(|item| item.fate = fate());
    }

    pub(super) fn has_failures(&self) -> bool {
        self.0.iter().any(|item| matches!(item.fate, Fate::Failed(_)))
    }

    pub(super) fn report(&self) -> Vec<Value> {
        self.0.iter().map(Item::report).collect()
    }

    pub(super) fn describe(&self) -> String {
        let mut text = Vec::new();
        for items in self.0.chunk_by(|a, b| a.file == b.file) {
            let reports = items.iter().map(Item::report);
            let rows = reports.map(|mut it| {
                ["server", "connector", "result", "detail"].map(|key| it[key].take())
            });
            text.push(format!(
                "{}\n{}",
                items[0].file.display(),
                terminal::table(&["SERVER", "CONNECTOR", "RESULT", ""], rows, "")
            ));
        }
        if text.is_empty() { "There are no servers to import.".into() } else { text.join("\n\n") }
    }
}

impl Item {
    fn report(&self) -> Value {
        let (result, detail) = match &self.fate {
            Fate::Planned(server) => ("planned", server.summary()),
            Fate::Skipped(reason) => ("skipped", reason.clone()),
            Fate::Failed(cause) => ("failed", cause.clone()),
            Fate::Ready { is_new, tools, wants_sign_in } => {
                let detail = match wants_sign_in {
                    true => format!("sign in with: mcp-connector login {}", self.name),
                    false => format!("tools: {tools}"),
                };
                (if *is_new { "imported" } else { "present" }, detail)
            }
        };
        let connector = (!matches!(self.fate, Fate::Skipped(_))).then_some(&self.name);
        let file = self.file.to_string_lossy();
        json!({ "file": file, "server": self.entry.name, "connector": connector, "result": result, "detail": detail })
    }
}

pub(super) fn read_all(paths: &[PathBuf]) -> Result<Vec<ClientFile>> {
    paths.iter().map(|path| ClientFile::read(path)).collect()
}
