//! API keys.

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::values::{self, Scope};
use crate::{Connection, terminal};

#[derive(clap::Subcommand)]
pub(crate) enum Keys {
    /// List the keys, without their secrets
    List(Scope),
    /// Issue a key, and print it this once
    Create {
        /// What it is for; the ledger shows this
        name: String,
        #[arg(long, value_parser = values::ROLES, default_value = "agent")]
        role: String,
        /// The user that it stands for
        #[arg(long)]
        user: Option<String>,
        /// An attribute of that user, for expressions; repeatable
        #[arg(long = "attribute", value_name = "NAME=VALUE", value_parser = values::pair)]
        attributes: Vec<(String, String)>,
        /// Let it name the user of each request in eve-forwarded-principal
        #[arg(long)]
        forwarder: bool,
        #[command(flatten)]
        scope: Scope,
    },
    /// Revoke a key
    Revoke {
        /// Its id, from `keys list`
        id: String,
        #[command(flatten)]
        scope: Scope,
    },
}

impl Keys {
    pub(crate) async fn run(self, to: &Connection) -> Result<()> {
        match self {
            Self::List(scope) => {
                let columns = [
                    ("ID", "/id"),
                    ("NAME", "/name"),
                    ("ROLE", "/role"),
                    ("USER", "/user"),
                    ("FORWARDER", "/forwarder"),
                ];
                to.output().list(
                    "keys",
                    &scope.route(to, "keys")?.list("keys", None).await?,
                    &columns,
                    "There are no keys.",
                )
            }
            Self::Create { name, role, user, attributes, forwarder, scope } => {
                let attributes = attribute_map(attributes);
                let new = json!({ "name": name, "role": role, "user": user, "attributes": attributes, "forwarder": forwarder });
                let issued = scope.route(to, "keys")?.post(&new).await?;
                to.output().show(&issued, |issued| {
                    terminal::note(&format!(
                        "The {role} key {} is shown only this once:",
                        values::text(&issued["id"])
                    ));
                    values::text(&issued["key"]).into()
                })
            }
            Self::Revoke { id, scope } => {
                scope.route(to, "keys")?.at([&id]).delete().await?;
                to.output().done(&format!("Revoked {id}."))
            }
        }
    }
}

/// A name that is given twice has a list of values.
fn attribute_map(pairs: Vec<(String, String)>) -> Map<String, Value> {
    let of = |name: &str| -> Vec<_> {
        pairs.iter().filter(|pair| pair.0 == name).map(|pair| &pair.1).collect()
    };
    let value = |name: &str| match of(name)[..] {
        [one] => json!(one),
        ref many => json!(many),
    };
    pairs.iter().map(|(name, _)| (name.clone(), value(name))).collect()
}
