//! A connector's tools.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The names of the tools that differ between two lists.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ToolChanges {
    /// Only in the new one.
    pub added: Vec<String>,
    /// Defined differently.
    pub changed: Vec<String>,
    /// Only in the old one.
    pub removed: Vec<String>,
}

impl ToolChanges {
    /// How many tools differ.
    pub fn count(&self) -> usize {
        self.added.len() + self.changed.len() + self.removed.len()
    }
}
