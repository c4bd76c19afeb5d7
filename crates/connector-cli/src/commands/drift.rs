//! Reviewing the changes that a server has made to its pinned tools.

use anyhow::Result;
use serde_json::{Value, json};
use similar::TextDiff;

use super::values::{self, items, text};
use crate::{Connection, terminal};

#[derive(clap::Args)]
pub(crate) struct Diff {
    name: String,
    /// Ask the server now, without waiting for the next periodic check
    #[arg(long)]
    check: bool,
}

#[derive(clap::Args)]
pub(crate) struct Accept {
    name: String,
    /// Accept the changes with this digest, which `diff` printed, and no others
    #[arg(long)]
    digest: Option<String>,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

impl Diff {
    pub(crate) async fn run(self, to: &Connection) -> Result<()> {
        let changes = to.workspace()?.at(["connectors", &self.name, "changes"]);
        let drift = if self.check {
            changes.at(["check"]).post(&json!({})).await?
        } else {
            changes.get().await?
        };
        to.output().show(&drift, |drift| match items(&drift["changes"]) {
            [] => format!("{} has the tools that were pinned.", self.name),
            _ => {
                let accept = format!(
                    "mcp-connector connectors accept {} --digest {}",
                    self.name,
                    text(&drift["digest"])
                );
                format!("{}\nTo accept these changes: {accept}", describe(drift))
            }
        })
    }
}

impl Accept {
    pub(crate) async fn run(self, to: &Connection) -> Result<()> {
        let changes = to.workspace()?.at(["connectors", &self.name, "changes"]);
        let digest = match self.digest {
            Some(digest) => digest,
            None => {
                let drift = changes.get().await?;
                if !items(&drift["changes"]).is_empty() {
                    terminal::note(&describe(&drift));
                    values::make_sure(self.yes, "Accept these changes?")?;
                }
                text(&drift["digest"]).into()
            }
        };
        let accepted = changes.at(["accept"]).post(&json!({ "digest": digest })).await?;
        to.output().show(&accepted, |accepted| {
            format!("Changes accepted: {}", items(&accepted["changes"]).len())
        })
    }
}

fn describe(drift: &Value) -> String {
    let lines = |tool: &Value| if tool.is_null() { String::new() } else { format!("{tool:#}\n") };
    let one = |change: &Value| {
        let verdict = format!("{}: {}", text(&change["class"]), terminal::cell(&change["reason"]));
        let what = match (change["before"].is_null(), change["after"].is_null()) {
            (true, _) => format!("is new ({verdict})"),
            (_, true) => "is gone".into(),
            _ => format!("has changed (now {verdict})"),
        };
        let (before, after) = (lines(&change["before"]), lines(&change["after"]));
        let diff = TextDiff::from_lines(&before, &after).unified_diff().to_string();
        format!("{} {what}\n{diff}", terminal::cell(&change["name"]))
    };
    items(&drift["changes"]).iter().map(one).collect::<Vec<_>>().join("\n")
}
