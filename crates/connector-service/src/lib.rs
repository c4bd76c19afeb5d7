#![doc = include_str!("../README.md")]

mod access;
mod audit;
mod calls;
mod catalogue;
mod connectors;
mod credits;
mod directory;
mod error;
pub mod limits;
mod monitor;
mod names;
mod notices;
mod outbox;
mod page;
pub mod ports;
mod rates;
mod records;
mod secret;
mod service;
mod sign_in;
mod workers;
mod workspace;

pub use access::{
    Account, Attendance, Caller, DEFAULT_WORKSPACE, Invitation, IssuedKey, KeyView, MemberSession,
    MemberView, NewKey, NewMember, Right, Role,
};
pub use audit::UsageReport;
pub use calls::{
    Answer, CallContext, CallRequest, CallView, ConfirmationView, Earlier, FilePart, OutputPart,
    Pulse, Status, UNTRUSTED_LABEL,
};
pub use catalogue::{
    ConnectorSummary, Drift, DriftView, ListedTool, ToolChange, ToolChanges, ToolPatch, ToolView,
    ToolsView,
};
pub use classifier::Class;
pub use connectors::{
    Built, ConnectorPatch, ConnectorSpec, ConnectorState, ConnectorView, Health, ToolFilter,
};
pub use credits::{Credits, TopUp};
pub use error::{Error, Result};
pub use monitor::{Durations, Statistics};
pub use notices::{Event, Notice};
pub use outbox::{Attempt, IssuedWebhook, NewWebhook, Topic, WebhookView, Webhooks};
pub use page::{Page, Paging};
pub use rates::{Rate, RateLimits};
pub use secret::Secret;
pub use service::{Config, Parts, Service};
pub use sign_in::{
    Auth, AuthGrant, AuthScope, CALLBACK_PATH, CLIENT_DOCUMENT_PATH, Consent, ConsentFailure,
    IdentityProvider, NewSignIn, Return, SignInProof, SignInView, SignedOut, StartedSignIn,
};
pub use workspace::{NewWorkspace, Workspace, WorkspacePatch, WorkspaceView};
pub use write_gate::{Gate, Mode, State as CallState};
