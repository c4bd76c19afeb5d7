//! Decides whether a tool call may run, and holds writes for a person.

mod check;
mod confirmation;
mod policy;
mod refusal;

pub use check::{
    Admitted, Call, Cleared, Effect, Judged, Mode, Permit, Screened, Switches, ToolFacts, admit,
};
pub use confirmation::{Binding, Confirmation, Spent, State, Unrun, Unspendable, WrongState};
pub use policy::{Answer, Session};
pub use refusal::{Gate, Refusal};
