#![doc = include_str!("../README.md")]

mod check;
mod confirmation;
mod expression;
mod policy;
mod refusal;

pub use check::{
    Admitted, Call, Cleared, Effect, Judged, Mode, Permit, Screened, Switches, ToolFacts, admit,
};
pub use confirmation::{Binding, Confirmation, Spent, State, Unrun, Unspendable, WrongState};
pub use expression::{Expression, ExpressionError, Scope, Session, Template};
pub use policy::{
    Answer, Judge, Policy, PolicyError, PolicyRequest, PolicySpec, PolicySpecError, Rule, Verdict,
    consult,
};
pub use refusal::{Gate, Refusal};
