//! How a connector's server has been answering.

use std::{
    fmt::Display,
    sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use connector_model::{Health, ports::UpstreamError};
use jiff::Timestamp;
use mcp_proto::text::clean;
use parking_lot::Mutex;

use crate::connectors::Refusal;

const MAX_CAUSE_CHARS: usize = 2_000;
/// A server that takes the credential only now and then changes the record no more often.
const SAVING_PAUSE: Duration = Duration::from_secs(5);

/// What this replica has seen. Of that, only a refused credential goes into the connector's record:
/// it would be refused anywhere, while a server may well be out of one replica's reach alone.
#[derive(Default)]
pub(crate) struct HealthLog {
    pub(super) in_flight: AtomicU32,
    failures: AtomicU32,
    last_failure: Mutex<String>,
    has_finding: AtomicBool,
    finding: Mutex<Finding>,
}

/// What was last learnt of the credential, until the record says the same.
#[derive(Default)]
struct Finding {
    refusal: Option<Refusal>,
    saved_at: Option<Timestamp>,
}

impl HealthLog {
    /// Any answer, an error included, shows a live server.
    pub(crate) fn note_answer(&self, error: Option<&UpstreamError>) {
        match error {
            Some(
                UpstreamError::NotSent { message: cause, .. }
                | UpstreamError::Unanswered { summary: cause, .. },
            ) => {
                self.last_failure.lock().clone_from(cause);
                self.failures.fetch_add(1, Relaxed);
            }
            _ => self.failures.store(0, Relaxed),
        }
    }

    /// `recorded` is what the connector's record says.
    pub(crate) fn note_credential(
        &self,
        recorded: Option<&Refusal>,
        refused: Option<&dyn Display>,
        of_call: bool,
    ) {
        if refused.is_none() && recorded.is_none() && !self.has_finding.load(Relaxed) {
            return;
        }
        if refused.is_none() && !of_call && self.refusal(recorded).is_some_and(|it| it.of_call) {
            return;
        }
        let cause = refused.map(|cause| clean(&cause.to_string(), MAX_CAUSE_CHARS));
        let mut finding = self.finding.lock();
        finding.refusal = cause.map(|cause| Refusal { cause, of_call });
        self.has_finding.store(true, Relaxed);
    }

    /// Whether the record should now be given [`HealthLog::refusal`].
    pub(super) fn is_due_for_saving(&self, recorded: Option<&Refusal>, now: Timestamp) -> bool {
        if !self.has_finding.load(Relaxed) {
            return false;
        }
        let mut finding = self.finding.lock();
        if finding.refusal.as_ref().map(|it| it.of_call) == recorded.map(|it| it.of_call) {
            self.has_finding.store(false, Relaxed);
            return false;
        }
        let is_due = finding.saved_at.is_none_or(|at| now >= at + SAVING_PAUSE);
        finding.saved_at = if is_due { Some(now) } else { finding.saved_at };
        is_due
    }

    pub(super) fn refusal(&self, recorded: Option<&Refusal>) -> Option<Refusal> {
        let finding = self.finding.lock();
        if self.has_finding.load(Relaxed) { finding.refusal.clone() } else { recorded.cloned() }
    }

    pub(crate) fn view(&self, recorded: Option<&Refusal>) -> Health {
        let failures = self.failures.load(Relaxed);
        let last_error = (failures > 0).then(|| self.last_failure.lock().clone());
        let last_error = last_error.or_else(|| Some(self.refusal(recorded)?.cause));
        Health {
            healthy: last_error.is_none(),
            in_flight: self.in_flight.load(Relaxed),
            consecutive_failures: failures,
            last_error,
        }
    }
}
