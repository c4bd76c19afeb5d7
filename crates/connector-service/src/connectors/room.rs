//! Room for builds and checks, shared out so that hanging servers hold up only their own workspace.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

use crate::limits::{MAX_JOBS, MAX_WORKSPACE_JOBS, RESERVED_JOBS};

#[derive(Clone, Default)]
pub(crate) struct JobRoom(Arc<Mutex<Running>>);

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

impl JobRoom {
    /// How many places are free, and the workspaces that may take none of them.
    pub(super) fn vacancies(&self) -> (usize, Vec<String>) {
        let running = self.0.lock();
        let share = running.share();
        let sated = running.0.iter().filter(|(_, jobs)| **jobs >= share);
        (running.free(), sated.map(|(workspace, _)| workspace.clone()).collect())
    }

    pub(super) fn take(&self, workspace: &str) -> Option<Place> {
        let mut running = self.0.lock();
        if running.0.get(workspace).copied().unwrap_or(0) >= running.share() {
            return None;
        }
        *running.0.entry(workspace.into()).or_default() += 1;
        Some(Place { room: self.clone(), workspace: workspace.into() })
    }
}

/// One job's place. Dropping it gives that back.
pub(super) struct Place {
    room: JobRoom,
    workspace: String,
}

impl Drop for Place {
    fn drop(&mut self) {
        let running = &mut self.room.0.lock().0;
        match running.get_mut(&self.workspace) {
            Some(jobs) if *jobs > 1 => *jobs -= 1,
            _ => drop(running.remove(&self.workspace)),
        }
    }
}
