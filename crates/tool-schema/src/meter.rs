//! Stopping a check that has done too much.
//!
//! What a schema costs depends on the arguments. A bound worked out beforehand would have to take
//! every branch of every `anyOf`, which refuses ordinary arguments of a recursive schema. So the
//! work is counted as it is done.
//!
//! The validator cannot be told to stop. But once the meter has run out, every value appears to it
//! as `null` and every list and object ends. It then has only the subschemas of the values that it
//! is inside to finish, which `cost` has bounded, and its answer is thrown away.

use std::cell::Cell;

use mcp_proto::Json;

/// Reading this much text counts as one step.
const BYTES_PER_STEP: usize = 16;
const WIDE_PATTERN_PATHS: usize = 64;

/// What a look costs under one schema, beyond reading the text.
#[derive(Clone, Copy, Default)]
pub(crate) struct Prices {
    pub(crate) steps_per_value: usize,
    pub(crate) paths_per_name: usize,
}

/// What a check may still do.
pub(crate) struct Meter {
    steps: Cell<usize>,
    /// Wide patterns have as many again, in each pass.
    wide_steps: Cell<usize>,
    allowance: usize,
    assumption: Cell<bool>,
    has_assumed: Cell<bool>,
    faults: Cell<usize>,
    has_run_out: Cell<bool>,
    prices: Prices,
}

impl Meter {
    pub(crate) fn new(steps: usize, faults: usize, prices: Prices) -> Self {
        Self {
            steps: steps.into(),
            wide_steps: steps.into(),
            allowance: steps,
            assumption: true.into(),
            has_assumed: false.into(),
            faults: faults.into(),
            has_run_out: false.into(),
            prices,
        }
    }

    /// What `work` gives, unless it takes too many steps or finds too many faults.
    pub(crate) fn run<T>(self, work: impl FnOnce(&Self) -> T) -> Option<T> {
        Some(work(&self)).filter(|_| !self.has_run_out.get())
    }

    /// Says whether the work that this pays for may be done.
    #[must_use]
    pub(crate) fn spend(&self, steps: usize) -> bool {
        self.take(&self.steps, steps)
    }

    fn take(&self, left: &Cell<usize>, amount: usize) -> bool {
        match left.get().checked_sub(amount) {
            Some(rest) => left.set(rest),
            None => self.has_run_out.set(true),
        }
        !self.has_run_out.get()
    }

    /// Pays for following this many paths of a pattern through `text`. If the match is too costly
    /// to make, this gives the answer to assume.
    ///
    /// For a wide pattern `paths` is a loose bound, so refusing a text that is too long for it
    /// would refuse valid ones. It is left to the server.
    pub(crate) fn pay_to_match(&self, text: &str, paths: usize) -> Option<bool> {
        let steps = steps_to_match(text, paths);
        if paths < WIDE_PATTERN_PATHS {
            return (!self.spend(steps)).then_some(true);
        }
        let Some(left) = self.wide_steps.get().checked_sub(steps) else {
            self.has_assumed.set(true);
            return Some(self.assumption.get());
        };
        self.wide_steps.set(left);
        None
    }

    /// Whether `check` holds, with the matches that are too costly taken either way: under `not`,
    /// it is their failure that lets a value through.
    pub(crate) fn can_hold(&self, check: impl Fn() -> bool) -> bool {
        let assuming = |assumption| {
            self.assumption.set(assumption);
            self.wide_steps.set(self.allowance);
            check()
        };
        assuming(true) || (self.has_assumed.get() && assuming(false))
    }

    /// Pays for stepping into an item or a member.
    #[must_use]
    pub(crate) fn spend_on_value(&self, more_steps: usize) -> bool {
        self.spend(self.prices.steps_per_value.saturating_add(more_steps))
    }

    #[must_use]
    pub(crate) fn spend_on_member(&self, name: &str) -> bool {
        self.spend_on_value(
            name.len() / BYTES_PER_STEP + steps_to_match(name, self.prices.paths_per_name),
        )
    }

    pub(crate) fn count_fault(&self) {
        self.take(&self.faults, 1);
    }
}

fn steps_to_match(text: &str, paths: usize) -> usize {
    text.len().saturating_add(1).saturating_mul(paths) / BYTES_PER_STEP
}

pub(crate) fn steps_to_read(text: &str) -> usize {
    1 + text.len() / BYTES_PER_STEP
}

pub(crate) fn steps_to_read_all(members: &[(String, Json)]) -> usize {
    1 + members
        .iter()
        .map(|(name, value)| steps_to_read(name) + steps_to_read_value(value))
        .sum::<usize>()
}

pub(crate) fn steps_to_read_value(value: &Json) -> usize {
    match value {
        Json::String(text) => steps_to_read(text),
        Json::Number(text) => steps_to_read(text),
        Json::Array(items) => 1 + items.iter().map(steps_to_read_value).sum::<usize>(),
        Json::Object(members) => steps_to_read_all(members),
        Json::Null | Json::Bool(_) => 1,
    }
}
