#![doc = include_str!("../README.md")]

mod audit;
mod calls;
mod catalogue;
mod connectors;
mod credits;
mod handles;
mod monitor;
mod rates;
mod service;
mod sign_in;
mod workers;
mod workspace;

pub use audit::UsageReport;
pub use calls::{
    Answer, CallContext, CallRequest, CallView, ConfirmationView, Earlier, FilePart, OutputPart,
    Pulse, UNTRUSTED_LABEL,
};
pub use catalogue::{
    ConnectorSummary, Drift, DriftView, ListedTool, ToolChange, ToolPatch, ToolView, ToolsView,
};
pub use connector_directory::Caller;
pub use connector_identity::{Attendance, Keys, Members, Passwords, Sessions, WorkspacePresence};
pub use connector_model::{
    CallState, Class, Error, Gate, Mode, Page, Paging, Result, Right, Role, Secret, api::*, error,
    limits, ports,
};
use connector_model::{names, page, records};
pub use connector_outbox::{Notices, Webhooks};
pub use connectors::{
    Built, ConnectorPatch, ConnectorSpec, ConnectorState, ConnectorView, Health, ToolFilter,
};
pub use credits::CreditPool;
pub use monitor::{Durations, Statistics};
pub use rates::{Rate, RateLimits};
pub use service::{Config, Parts, Service};
pub use sign_in::{
    Consent, ConsentFailure, NewSignIn, Return, SignInProof, SignInView, SignedOut, StartedSignIn,
};
pub use workspace::Workspace;
