//! `classify`: the class of each tool in a file, with no service.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use classifier::{Offline, Verdict};
use mcp_proto::{Raw, SetAside, Tool, ToolList};
use serde_json::{Value, json};

use crate::{
    Exit, files,
    terminal::{self, Output},
};

#[derive(Debug, clap::Args)]
pub(crate) struct Classify {
    /// A tools/list result, a list of tools, or one tool on each line; - for standard input
    file: PathBuf,
}

impl Classify {
    pub(crate) fn run(self, output: Output) -> Result<Exit> {
        let text = files::read_text(&self.file)?;
        let list = parse(&text).with_context(|| format!("cannot read {}", self.file.display()))?;
        output.show(&report(&list), describe)?;
        Ok(Exit::Success)
    }
}

/// Unlike one server's list, a file may use a name twice.
fn parse(text: &str) -> Result<ToolList> {
    let mut definitions = Vec::new();
    for document in serde_json::Deserializer::from_str(text).into_iter() {
        unpack(document.context("it is neither JSON nor JSON lines")?, &mut definitions);
    }
    let mut list = ToolList::default();
    for (position, definition) in (1..).zip(definitions) {
        match Tool::parse(definition.get()) {
            Ok(tool) => list.tools.push(tool),
            Err(error) => list
                .set_aside
                .push(SetAside { name: format!("#{position}"), reason: error.to_string() }),
        }
    }
    ensure!(!text.trim().is_empty(), "it is empty");
    if let ([], [first, ..]) = (&*list.tools, &*list.set_aside) {
        anyhow::bail!("it holds no tool; of the first entry, {}", first.reason);
    }
    Ok(list)
}

fn unpack<'a>(mut document: Raw<'a>, definitions: &mut Vec<Raw<'a>>) {
    for wrapper in ["result", "tools"] {
        document = document.object().and_then(|object| object.raw(wrapper)).unwrap_or(document);
    }
    definitions.extend(serde_json::from_str(document.get()).unwrap_or(vec![document]));
}

/// The offline classifier's verdict on each tool, and what was set aside.
pub(super) fn report(list: &ToolList) -> Value {
    let judge = |tool: &Tool| {
        let Verdict { class, reason } = Offline.verdict(tool);
        json!({ "name": tool.name, "class": class, "reason": reason })
    };
    let tools: Vec<_> = list.tools.iter().map(judge).collect();
    json!({ "tools": tools, "setAside": list.set_aside })
}

pub(super) fn describe(report: &Value) -> String {
    let rows = |key: &str| super::values::items(&report[key]);
    let columns = [("TOOL", "/name"), ("CLASS", "/class"), ("REASON", "/reason")];
    let mut text = terminal::table(&columns, rows("tools"), "There are no tools.");
    if !rows("setAside").is_empty() {
        let columns = [("SET ASIDE", "/name"), ("REASON", "/reason")];
        text = format!("{text}\n\n{}", terminal::table(&columns, rows("setAside"), ""));
    }
    let counts = ["read", "write", "unclassified"].map(|class| {
        format!("{} {class}", rows("tools").iter().filter(|tool| tool["class"] == class).count())
    });
    format!("{text}\n\n{}", counts.join(", "))
}
