//! The life of a held call: decided by a person, bound to its content, spent at most once.
//!
//! A [`Confirmation`] is plain data. Keep it in a store that can compare and swap, and store each
//! change before acting on it: above all, store a spend before sending.

use jiff::Timestamp;
use mcp_proto::Digest;
use serde::{Deserialize, Serialize};

use crate::{Call, Effect};

/// Everything besides the call itself that must be unchanged when it runs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Binding {
    /// Who asks.
    pub caller: Digest,
    /// Where the call goes: the connector's settings and the tool's fingerprint.
    pub target: Digest,
    /// The credential that it goes with.
    pub credential: Digest,
}

/// Where a held call stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub enum State {
    /// It waits for a person.
    Held,
    /// It runs when its caller comes back for it.
    Approved,
    /// It has been sent.
    Running,
    /// The server asked a question.
    AwaitingInput,
    /// The server answered.
    Finished,
    /// It was sent and not answered, and is never sent again.
    OutcomeUnknown,
    /// A person said no.
    Denied,
    /// Nobody acted in time.
    Expired,
    /// Something that it was bound to changed.
    Voided,
}

impl State {
    /// Whether anything more can happen to the call.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Held | Self::Approved | Self::Running | Self::AwaitingInput)
    }

    /// The name that it has in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Held => "held",
            Self::Approved => "approved",
            Self::Running => "running",
            Self::AwaitingInput => "awaitingInput",
            Self::Finished => "finished",
            Self::OutcomeUnknown => "outcomeUnknown",
            Self::Denied => "denied",
            Self::Expired => "expired",
            Self::Voided => "voided",
        }
    }
}

/// The step does not apply to a call in this state.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the call's state is {}", .0.as_str())]
pub struct WrongState(pub State);

/// Why a confirmation cannot be spent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Unspendable {
    /// It is not approved.
    #[error(transparent)]
    State(#[from] WrongState),
    /// It was given for something else.
    #[error("the call, its connector, its credential or its tool has changed since it was held")]
    Changed,
}

/// A rejection that proves that a sent call did not run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unrun {
    /// It never reached the server.
    NotSent,
    /// The server turned the credential down. The caller may come back with a new one.
    Unauthorized,
}

/// Proof that a confirmation was spent on one call.
#[derive(Debug)]
#[must_use]
pub struct Spent(Digest);

impl Spent {
    pub(crate) fn covers(&self, call: &Call) -> bool {
        self.0 == call.digest(call.effect)
    }
}

/// One held call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Confirmation {
    call: Digest,
    binding: Binding,
    credential_rejected: bool,
    state: State,
    until: Timestamp,
}

impl Confirmation {
    /// Holds `call` until `expires`.
    pub fn hold(call: &Call, binding: Binding, expires: Timestamp) -> Self {
        Self::new(call.digest(call.effect), binding, State::Held, expires)
    }

    /// Tracks a read that ran unconfirmed and met a question. It can never be spent on a write.
    pub fn read_awaiting_input(call: &Call, binding: Binding, expires: Timestamp) -> Self {
        Self::new(call.digest(Effect::Read), binding, State::AwaitingInput, expires)
    }

    fn new(call: Digest, binding: Binding, state: State, until: Timestamp) -> Self {
        Self { call, binding, credential_rejected: false, state, until }
    }

    /// The state at `now`. Time alone expires an open call, and loses a running one.
    pub fn state(&self, now: Timestamp) -> State {
        match self.state {
            State::Running if now >= self.until => State::OutcomeUnknown,
            state if state.is_open() && now >= self.until => State::Expired,
            state => state,
        }
    }

    /// The state that was last set, whatever time has done since.
    pub fn recorded_state(&self) -> State {
        self.state
    }

    /// When time changes the state, if it still can.
    pub fn deadline(&self) -> Option<Timestamp> {
        self.state.is_open().then_some(self.until)
    }

    /// What it is bound to.
    pub fn binding(&self) -> &Binding {
        &self.binding
    }

    /// Records what time has done, and says whether it did anything.
    pub fn lapse(&mut self, now: Timestamp) -> bool {
        let before = self.state;
        self.state = self.state(now);
        self.state != before
    }

    /// A person says yes. The approval holds until `expires`.
    pub fn approve(&mut self, now: Timestamp, expires: Timestamp) -> Result<(), WrongState> {
        self.step(now, &[State::Held], State::Approved, expires)
    }

    /// A person says no, at any time when the call is not with the server.
    pub fn deny(&mut self, now: Timestamp) -> Result<(), WrongState> {
        self.step(now, &[State::Held, State::Approved, State::AwaitingInput], State::Denied, now)
    }

    /// The approval no longer counts, so another is needed.
    pub fn withdraw_approval(&mut self, now: Timestamp) -> Result<(), WrongState> {
        self.step(now, &[State::Approved], State::Held, self.until)
    }

    /// Something that the call was bound to has changed.
    pub fn void(&mut self, now: Timestamp) -> Result<(), WrongState> {
        self.step(now, &[State::Held, State::Approved, State::AwaitingInput], State::Voided, now)
    }

    /// Whether this was given for `call` under `binding`.
    pub fn is_for(&self, call: &Call, binding: &Binding) -> bool {
        self.call == call.digest(call.effect)
            && self.binding.caller == binding.caller
            && self.binding.target == binding.target
            && (self.credential_rejected || self.binding.credential == binding.credential)
    }

    /// Uses the approval up. Unless the call is settled or renewed by `lease`, it is lost.
    pub fn spend(
        &mut self,
        call: &Call,
        binding: &Binding,
        now: Timestamp,
        lease: Timestamp,
    ) -> Result<Spent, Unspendable> {
        if !self.is_for(call, binding) {
            return Err(Unspendable::Changed);
        }
        self.step(now, &[State::Approved], State::Running, lease)?;
        self.binding.credential = binding.credential;
        self.credential_rejected = false;
        Ok(Spent(self.call))
    }

    /// The sender is still waiting for the server.
    pub fn renew(&mut self, lease: Timestamp) -> Result<(), WrongState> {
        self.settle(State::Running, lease)
    }

    /// The server answered.
    pub fn finish(&mut self) -> Result<(), WrongState> {
        self.settle(State::Finished, self.until)
    }

    /// The server did not answer, and may have acted.
    pub fn lose(&mut self) -> Result<(), WrongState> {
        self.settle(State::OutcomeUnknown, self.until)
    }

    /// The call provably did not run, so the approval holds again until `expires`.
    pub fn give_back(&mut self, proof: Unrun, expires: Timestamp) -> Result<(), WrongState> {
        self.settle(State::Approved, expires)?;
        self.credential_rejected = proof == Unrun::Unauthorized;
        Ok(())
    }

    /// The server asked a question, which may be answered until `expires`.
    pub fn await_input(&mut self, expires: Timestamp) -> Result<(), WrongState> {
        self.settle(State::AwaitingInput, expires)
    }

    /// The question is answered, which approves one more round. For a write, a person answers.
    pub fn answer(&mut self, now: Timestamp) -> Result<(), WrongState> {
        self.step(now, &[State::AwaitingInput], State::Approved, self.until)
    }

    fn step(
        &mut self,
        now: Timestamp,
        from: &[State],
        to: State,
        until: Timestamp,
    ) -> Result<(), WrongState> {
        let state = self.state(now);
        if !from.contains(&state) {
            return Err(WrongState(state));
        }
        (self.state, self.until) = (to, until);
        Ok(())
    }

    /// The sender knows better than the clock, as long as no lapse has been recorded.
    fn settle(&mut self, to: State, until: Timestamp) -> Result<(), WrongState> {
        self.step(Timestamp::MIN, &[State::Running], to, until)
    }
}
