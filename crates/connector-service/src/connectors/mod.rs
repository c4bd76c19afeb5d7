//! Connectors: their settings, their builds, and their sessions with servers.

mod build;
mod credentials;
mod headers;
mod links;
mod live;
mod manage;
mod record;
mod room;
mod spec;

pub(crate) use build::Job;
pub(crate) use credentials::{Access, Credential, Owner, clear_personal};
pub use links::Health;
pub(crate) use links::{Link, Seat};
pub(crate) use live::{HasConnectors, LiveConnector, LiveConnectors, Rules};
pub(crate) use manage::{connector_to_edit, start_build};
pub use record::{Built, ConnectorState, ConnectorView};
pub(crate) use record::{Connector, HandSet, ToolSetting};
pub(crate) use room::JobRoom;
pub use spec::{ConnectorPatch, ConnectorSpec, ToolFilter};
