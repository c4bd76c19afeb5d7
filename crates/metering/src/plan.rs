//! What a workspace is entitled to.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// The feature that adding and calling connectors needs.
pub const CUSTOM_MCP: &str = "custom_mcp";

/// The plan of a workspace that names none.
pub const DEFAULT_PLAN: &str = "unlimited";

/// Features, and credits for each monthly period.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Plan {
    /// What it includes, such as `custom_mcp`.
    pub features: BTreeSet<String>,
    /// Credits per month. Left out, calls are counted and never refused.
    pub credits: Option<u64>,
    /// How many more may be used once the credits and top-ups are gone.
    pub overage: u64,
}

impl Plan {
    /// Whether it includes `feature`.
    pub fn has(&self, feature: &str) -> bool {
        self.features.contains(feature)
    }
}

/// Plans by name. The default has `starter`, `growth` and `unlimited`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Plans(BTreeMap<String, Plan>);

impl Plans {
    /// The plan called `name`.
    pub fn get(&self, name: &str) -> Option<&Plan> {
        self.0.get(name)
    }

    /// Their names, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}

impl Default for Plans {
    fn default() -> Self {
        let connectors = || BTreeSet::from([CUSTOM_MCP.to_owned()]);
        let plan = |features, credits| Plan { features, credits, overage: 0 };
        Self(BTreeMap::from([
            ("starter".into(), plan(BTreeSet::new(), Some(1_000))),
            ("growth".into(), plan(connectors(), Some(10_000))),
            (DEFAULT_PLAN.into(), plan(connectors(), None)),
        ]))
    }
}

/// Adds plans, replacing any of the same name.
impl Extend<(String, Plan)> for Plans {
    fn extend<I: IntoIterator<Item = (String, Plan)>>(&mut self, plans: I) {
        self.0.extend(plans);
    }
}
