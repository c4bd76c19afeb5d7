//! What the service needs from the world, as traits and plain data.

mod authorizer;
mod clock;
mod ledger;
mod notify;
mod store;
mod trace;
mod upstream;

pub use authorizer::{
    Authorizer, AuthorizerError, Begun, Issued, KnownClient, Occasion, Presentation, Signer,
};
pub use clock::{Clock, SystemClock};
pub use ledger::{Entry, EntryFilter, Grain, NumberedEntry, Outcome, Usage};
pub use notify::{Channel, DeliveryError, Mail, Mailer, Notifier, WebhookRequest, WebhookSender};
pub use store::{
    Address, Change, Charge, Expect, Index, LeaseChange, Position, Row, SPENDABLE, Selection,
    Store, StoreError, Transaction, Version,
};
pub use trace::{Span, SpanKind, Tracer};
pub use upstream::{
    Answers, Command, Endpoint, Envelope, Fault, Listing, Outbound, Peer, ProgressSink, Reply,
    Sent, ServerInfo, Target, TokenRequest, TokenSource, Upstream, UpstreamError,
};
