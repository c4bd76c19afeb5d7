//! A connector's tools: pinned, classified, checked for changes, and offered to agents.

mod alias;
mod definition;
mod discovery;
mod live;
mod pinned;
mod pinning;
mod review;
mod survey;

pub(crate) use definition::Definitions;
pub use discovery::{ConnectorSummary, ListedTool};
pub(crate) use live::{LiveCatalogue, LiveTool, effect_of};
pub(crate) use pinned::{Catalogue, Pinned, changes_between};
pub use pinning::{Drift, DriftView};
pub use review::{ToolChange, ToolPatch, ToolView, ToolsView};
pub(crate) use survey::ListingError;
