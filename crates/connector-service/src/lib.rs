#![doc = include_str!("../README.md")]

mod access;
mod audit;
mod calls;
mod catalogue;
mod connectors;
mod credits;
mod monitor;
mod notices;
mod outbox;
mod rates;
mod service;
mod sign_in;
mod workers;
mod workspace;

pub use access::{
    Account, Attendance, DEFAULT_WORKSPACE, Invitation, IssuedKey, KeyView, MemberSession,
    MemberView, NewKey, NewMember,
};
pub use audit::UsageReport;
pub use calls::{
    Answer, CallContext, CallRequest, CallView, ConfirmationView, Earlier, FilePart, OutputPart,
    Pulse, UNTRUSTED_LABEL,
};
pub use catalogue::{
    ConnectorSummary, Drift, DriftView, ListedTool, ToolChange, ToolPatch, ToolView, ToolsView,
};
pub use connector_directory::Caller;
pub use connector_model::{
    CallState, Class, Error, Event, Gate, Mode, Notice, Page, Paging, Result, Right, Role, Secret,
    api::*, error, limits, ports,
};
use connector_model::{names, page, records};
pub use connectors::{
    Built, ConnectorPatch, ConnectorSpec, ConnectorState, ConnectorView, Health, ToolFilter,
};
pub use credits::{Credits, TopUp};
pub use monitor::{Durations, Statistics};
pub use outbox::{Attempt, IssuedWebhook, NewWebhook, Topic, WebhookView, Webhooks};
pub use rates::{Rate, RateLimits};
pub use service::{Config, Parts, Service};
pub use sign_in::{
    Consent, ConsentFailure, NewSignIn, Return, SignInProof, SignInView, SignedOut, StartedSignIn,
};
pub use workspace::Workspace;
