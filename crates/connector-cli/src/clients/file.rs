//! One client's file, read and changed with its comments and layout kept.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstObject, CstRootNode},
};
use serde_json::Value;

use crate::files;

/// The name under which a client knows this gateway.
pub(crate) const OUR_NAME: &str = "mcp-connector";

const LIST_KEYS: &[&[&str]] =
    &[&["mcpServers"], &["servers"], &["mcp", "servers"], &["mcp.servers"]];

/// A file that may hold lists of servers.
pub(crate) struct ClientFile {
    path: PathBuf,
    root: CstRootNode,
}

/// One server, as the file has it.
#[derive(Debug, Clone)]
pub(crate) struct Entry {
    /// The keys that lead to its list.
    list: Vec<String>,
    pub(crate) name: String,
    pub(crate) definition: Value,
    /// The project that its list is for; none if it is for the user.
    pub(crate) project: Option<PathBuf>,
    pub(crate) disabled: bool,
}

impl Entry {
    /// Whether it leads to a gateway, under whatever name.
    pub(crate) fn is_ours(&self) -> bool {
        let program = self.definition["command"].as_str().map(Path::new);
        let has_our_key = self.definition["headers"].to_string().contains("Bearer mcpc_");
        self.name == OUR_NAME
            || has_our_key
            || program.is_some_and(|program| program.ends_with(OUR_NAME))
    }
}

impl ClientFile {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let root = CstRootNode::parse(&files::read_text(path)?, &ParseOptions::default())
            .with_context(|| format!("{} is not valid JSON", path.display()))?;
        if root.value().is_some() && root.object_value().is_none() {
            bail!("{} is not a JSON object", path.display());
        }
        Ok(Self { path: std::path::absolute(path)?, root })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// VS Code's declarations of what `${input:…}` asks for.
    pub(crate) fn inputs(&self) -> Vec<Value> {
        let holders = [self.object(&[""; 0]), self.object(&["mcp"])];
        let lists = holders.into_iter().flatten().filter_map(|holder| holder.array_value("inputs"));
        lists.flat_map(|list| list.elements()).filter_map(|input| input.to_serde_value()).collect()
    }

    /// Every server of every list.
    pub(crate) fn entries(&self) -> Vec<Entry> {
        let mut entries = Vec::new();
        for keys in LIST_KEYS {
            entries.extend(self.list(keys, self.project(), &Value::Null));
        }
        // Claude Code keeps each project's own servers in the user's file.
        for project in self.object(&["projects"]).iter().flat_map(CstObject::properties) {
            let (Some(folder), Some(settings)) = (project.decoded_name(), project.object_value())
            else {
                continue;
            };
            let disabled =
                settings.get("disabledMcpServers").and_then(|list| list.to_serde_value());
            let keys = ["projects", &folder, "mcpServers"];
            entries.extend(self.list(
                &keys,
                Some(PathBuf::from(&folder)),
                &disabled.unwrap_or_default(),
            ));
        }
        entries
    }

    fn list(&self, keys: &[&str], project: Option<PathBuf>, disabled: &Value) -> Vec<Entry> {
        let properties = self.object(keys).into_iter().flat_map(|list| list.properties());
        let entries = properties.filter_map(|property| {
            let (name, definition) =
                (property.decoded_name()?, property.value()?.to_serde_value()?);
            let disabled = definition["disabled"] == true
                || definition["enabled"] == false
                || disabled.as_array().is_some_and(|names| names.iter().any(|off| *off == *name));
            let list = keys.iter().map(|key| (*key).to_owned()).collect();
            Some(Entry { list, name, definition, project: project.clone(), disabled })
        });
        // Of two with one name, a client uses the last.
        let mut entries: Vec<_> = entries.collect();
        let mut seen = std::collections::HashSet::new();
        entries.reverse();
        entries.retain(|entry| seen.insert(entry.name.clone()));
        entries.reverse();
        entries
    }

    /// The project that the whole file is for.
    fn project(&self) -> Option<PathBuf> {
        let folder = self.path.parent()?;
        let project = match folder.file_name()?.to_str()? {
            ".vscode" | ".cursor" => folder.parent()?,
            _ if self.path.ends_with(".mcp.json") => folder,
            _ => return None,
        };
        (etcetera::home_dir().ok().as_deref() != Some(project)).then(|| project.into())
    }

    fn object(&self, keys: &[impl AsRef<str>]) -> Option<CstObject> {
        keys.iter()
            .try_fold(self.root.object_value()?, |object, key| object.object_value(key.as_ref()))
    }

    /// Takes `entry` out of its list, and makes sure that the list has `ours`.
    pub(crate) fn replace(&self, entry: &Entry, ours: &Value) {
        self.add(&Entry { name: OUR_NAME.into(), definition: ours.clone(), ..entry.clone() });
        self.remove(entry);
    }

    /// Adds `entry` to its list, unless the name is taken.
    pub(crate) fn add(&self, entry: &Entry) {
        let root = self.root.object_value_or_set();
        let list = entry.list.iter().fold(root, |object, key| object.object_value_or_set(key));
        if list.get(&entry.name).is_none() {
            list.append(&entry.name, input(&entry.definition));
        }
    }

    pub(crate) fn remove(&self, entry: &Entry) {
        while let Some(property) = self.object(&entry.list).and_then(|list| list.get(&entry.name)) {
            property.remove();
        }
    }

    pub(crate) fn text(&self) -> String {
        self.root.to_string()
    }
}

fn input(json: &Value) -> CstInputValue {
    match json {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(members) => CstInputValue::Object(
            members.iter().map(|(key, value)| (key.clone(), input(value))).collect(),
        ),
    }
}
