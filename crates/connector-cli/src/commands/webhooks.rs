//! Webhooks.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::values::{self, Scope};
use crate::{Connection, terminal};

#[derive(clap::Subcommand)]
pub(crate) enum Webhooks {
    /// List the webhooks, and how the last attempt at each went
    List(Scope),
    /// Add a webhook, and print its secret this once
    Add {
        /// Where events are posted
        #[arg(value_name = "URL")]
        endpoint: String,
        /// A type of event to post, such as call.held; repeatable [default: all]
        #[arg(long = "event", value_name = "TYPE", value_delimiter = ',')]
        events: Vec<String>,
        #[command(flatten)]
        scope: Scope,
    },
    /// Post a test event
    Test(One),
    /// Print a new secret; the old one also signs for a day
    Rotate(One),
    /// Remove a webhook
    Remove(One),
}

#[derive(clap::Args)]
pub(crate) struct One {
    /// Its id, from `webhooks list`
    id: String,
    #[command(flatten)]
    scope: Scope,
}

impl Webhooks {
    pub(crate) async fn run(self, to: &Connection) -> Result<()> {
        match self {
            Self::List(scope) => {
                let columns = [
                    ("ID", "/id"),
                    ("URL", "/url"),
                    ("ONLY", "/events"),
                    ("LAST ATTEMPT", "/lastAttempt/at"),
                    ("ERROR", "/lastAttempt/error"),
                ];
                let webhooks = scope.route(to, "webhooks")?.list("webhooks", None).await?;
                to.output().list("webhooks", &webhooks, &columns, "There are no webhooks.")
            }
            Self::Add { endpoint: url, events, scope } => {
                let new = json!({ "url": url, "events": (!events.is_empty()).then_some(events) });
                to.output().show(&scope.route(to, "webhooks")?.post(&new).await?, secret)
            }
            Self::Test(One { id, scope }) => {
                let attempt =
                    scope.route(to, "webhooks")?.at([&id, "test"]).post(&json!({})).await?;
                if let Some(error) = attempt["error"].as_str() {
                    bail!("the test event did not arrive: {error}");
                }
                to.output().done("The endpoint took the test event.")
            }
            Self::Rotate(One { id, scope }) => {
                let issued =
                    scope.route(to, "webhooks")?.at([&id, "rotate"]).post(&json!({})).await?;
                to.output().show(&issued, secret)
            }
            Self::Remove(One { id, scope }) => {
                scope.route(to, "webhooks")?.at([&id]).delete().await?;
                to.output().done(&format!("Removed {id}."))
            }
        }
    }
}

fn secret(issued: &Value) -> String {
    let id = values::text(&issued["id"]);
    terminal::note(&format!("The secret of the webhook {id} is shown only this once:"));
    values::text(&issued["secret"]).into()
}
