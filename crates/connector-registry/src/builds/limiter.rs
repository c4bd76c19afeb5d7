//! Limits builds and checks, so that hanging servers hold up only their own workspace.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

use connector_model::limits::{MAX_JOBS, MAX_WORKSPACE_JOBS, RESERVED_JOBS};

#[derive(Clone, Default)]
pub(crate) struct JobLimiter(Arc<Mutex<Running>>);

/// How many jobs each workspace that has any is running.
#[derive(Default)]
struct Running(HashMap<String, usize>);

impl Running {
    fn free(&self) -> usize {
        MAX_JOBS - self.0.values().sum::<usize>()
    }

    /// A workspace with this many may start no more.
    fn share(&self) -> usize {
        match self.free() {
            0 => 0,
            1..=RESERVED_JOBS => 1,
            _ => MAX_WORKSPACE_JOBS,
        }
    }
}

impl JobLimiter {
    /// The workspaces that may start no more jobs; none if no workspace may.
    pub(super) fn full_workspaces(&self) -> Option<Vec<String>> {
        let running = self.0.lock();
        let share = running.share();
        let full = running.0.iter().filter(|(_, jobs)| **jobs >= share);
        (share > 0).then(|| full.map(|(workspace, _)| workspace.clone()).collect())
    }

    pub(crate) fn try_acquire(&self, workspace: &str) -> Option<JobPermit> {
        let mut running = self.0.lock();
        if running.0.get(workspace).copied().unwrap_or(0) >= running.share() {
            return None;
        }
        *running.0.entry(workspace.into()).or_default() += 1;
        Some(JobPermit { limiter: self.clone(), workspace: workspace.into() })
    }
}

/// Counts as one running job until it is dropped.
pub(crate) struct JobPermit {
    limiter: JobLimiter,
    workspace: String,
}

impl Drop for JobPermit {
    fn drop(&mut self) {
        let running = &mut self.limiter.0.lock().0;
        match running.get_mut(&self.workspace) {
            Some(jobs) if *jobs > 1 => *jobs -= 1,
            _ => drop(running.remove(&self.workspace)),
        }
    }
}
