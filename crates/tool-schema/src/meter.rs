//! Stopping a check that has done too much.
//!
//! What a schema costs depends on the arguments, and no reading of the schema alone bounds it. The
//! validator cannot be told to stop, so a meter that runs out unwinds it, without a panic message.

use std::{
    cell::Cell,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
};

use mcp_proto::Json;

#[cfg(panic = "abort")]
compile_error!("stopping a costly check of arguments needs panic = \"unwind\"");

/// Reading this much text counts as one step.
const BYTES_PER_STEP: usize = 16;
const WIDE_PATTERN_PATHS: usize = 64;
/// Half of what a thread has by default.
const MAX_STACK_BYTES: usize = 1 << 20;

/// What a check may still do.
pub(super) struct Meter {
    steps: Cell<usize>,
    /// Wide patterns have as many again, in each pass.
    wide_steps: Cell<usize>,
    allowance: usize,
    assumption: Cell<bool>,
    has_assumed: Cell<bool>,
    faults: Cell<usize>,
    paths_per_name: usize,
    stack_start: usize,
}

struct Exhausted;

impl Meter {
    pub(super) fn new(steps: usize, faults: usize, paths_per_name: usize) -> Self {
        let stack_start = stack_position();
        Self {
            steps: steps.into(),
            wide_steps: steps.into(),
            allowance: steps,
            assumption: true.into(),
            has_assumed: false.into(),
            faults: faults.into(),
            paths_per_name,
            stack_start,
        }
    }

    /// What `work` gives, unless it takes too many steps, faults or bytes of stack.
    pub(super) fn run<T>(self, work: impl FnOnce(&Self) -> T) -> Option<T> {
        match catch_unwind(AssertUnwindSafe(|| work(&self))) {
            Ok(done) => Some(done),
            Err(cause) if cause.is::<Exhausted>() => None,
            Err(panic) => resume_unwind(panic),
        }
    }

    pub(super) fn spend(&self, steps: usize) {
        let is_too_deep = stack_position().abs_diff(self.stack_start) > MAX_STACK_BYTES;
        take(&self.steps, if is_too_deep { usize::MAX } else { steps });
    }

    /// Pays for following this many paths of a pattern through `text`. If the match is too costly
    /// to make, this gives the answer to assume.
    ///
    /// For a wide pattern `paths` is a loose bound, so refusing a text that is too long for it
    /// would refuse valid ones. It is left to the server.
    pub(super) fn pay_to_match(&self, text: &str, paths: usize) -> Option<bool> {
        let steps = steps_to_match(text, paths);
        if paths < WIDE_PATTERN_PATHS {
            self.spend(steps);
        } else if let Some(left) = self.wide_steps.get().checked_sub(steps) {
            self.wide_steps.set(left);
        } else {
            self.has_assumed.set(true);
            return Some(self.assumption.get());
        }
        None
    }

    /// Whether `check` holds, with the matches that are too costly taken either way: under `not`,
    /// it is their failure that lets a value through.
    pub(super) fn can_hold(&self, check: impl Fn() -> bool) -> bool {
        let assuming = |assumption| {
            self.assumption.set(assumption);
            self.wide_steps.set(self.allowance);
            check()
        };
        assuming(true) || (self.has_assumed.get() && assuming(false))
    }

    pub(super) fn spend_on_name(&self, name: &str) {
        self.spend(steps_to_read(name));
        if self.paths_per_name > 0 {
            self.spend(steps_to_match(name, self.paths_per_name));
        }
    }

    pub(super) fn count_fault(&self) {
        take(&self.faults, 1);
    }
}

fn steps_to_match(text: &str, paths: usize) -> usize {
    text.len().saturating_add(1).saturating_mul(paths) / BYTES_PER_STEP
}

pub(super) fn steps_to_read(text: &str) -> usize {
    1 + text.len() / BYTES_PER_STEP
}

pub(super) fn steps_to_read_all(members: &[(String, Json)]) -> usize {
    1 + members
        .iter()
        .map(|(name, value)| steps_to_read(name) + steps_to_read_value(value))
        .sum::<usize>()
}

pub(super) fn steps_to_read_value(value: &Json) -> usize {
    match value {
        Json::String(text) => steps_to_read(text),
        Json::Number(text) => steps_to_read(text),
        Json::Array(items) => 1 + items.iter().map(steps_to_read_value).sum::<usize>(),
        Json::Object(members) => steps_to_read_all(members),
        Json::Null | Json::Bool(_) => 1,
    }
}

fn stack_position() -> usize {
    let local = 0_u8;
    std::ptr::from_ref(&local).addr()
}

fn take(left: &Cell<usize>, amount: usize) {
    left.set(left.get().checked_sub(amount).unwrap_or_else(|| resume_unwind(Box::new(Exhausted))));
}
