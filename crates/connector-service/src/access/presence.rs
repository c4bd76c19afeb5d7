//! Whether someone who can decide a call is looking.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Result, Right, Service, Workspace,
    limits::{LEASE, MAX_OPEN_CONSOLES},
    ports::{Expect, Index},
    records::{ROOT, Record},
};

/// How often replicas tell each other where consoles are open.
pub(crate) const PRESENCE_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct Presence(Mutex<Consoles>);

#[derive(Default)]
struct Consoles {
    /// How many are open on this replica, by workspace.
    here: HashMap<Arc<str>, usize>,
    /// The workspaces that have one open on another replica.
    elsewhere: HashSet<Arc<str>>,
    published: Option<Attended>,
}

/// The workspaces that have a console open on one replica.
#[derive(Serialize, Deserialize)]
struct Attended {
    replica: Arc<str>,
    workspaces: HashSet<Arc<str>>,
    at: Timestamp,
}

impl Record for Attended {
    const KIND: &'static str = "attended";

    fn key(&self) -> String {
        self.replica.to_string()
    }

    fn index(&self) -> Index {
        Index { created: self.at, expires: Some(self.at + LEASE), ..Index::default() }
    }
}

/// Keeps a workspace [attended](Workspace::is_attended) until it is dropped.
pub struct Attendance {
    service: Service,
    workspace: Arc<str>,
}

impl Drop for Attendance {
    fn drop(&mut self) {
        let here = &mut self.service.0.presence.0.lock().here;
        match here.get_mut(&self.workspace) {
            Some(open) if *open > 1 => *open -= 1,
            _ => drop(here.remove(&self.workspace)),
        }
    }
}

impl Workspace {
    /// Whether a person would learn at once of a held call: an approver's console is open, on any
    /// replica, or the service raises desktop notifications.
    pub fn is_attended(&self) -> bool {
        let consoles = self.service.0.presence.0.lock();
        self.service.config().desktop_notifications
            || consoles.here.contains_key(self.name())
            || consoles.elsewhere.contains(self.name())
    }

    /// Says that the caller, who can decide calls, is watching for them.
    pub fn attend(&self) -> Result<Attendance> {
        self.caller.require(Right::Decide)?;
        let workspace = self.shared_name().clone();
        let here = &mut self.service.0.presence.0.lock().here;
        let open = here.entry(workspace.clone()).or_default();
        if *open >= MAX_OPEN_CONSOLES {
            return Err(Error::limit(MAX_OPEN_CONSOLES, "consoles open on a workspace"));
        }
        *open += 1;
        Ok(Attendance { service: self.service.clone(), workspace })
    }
}

impl Service {
    /// Learns where other replicas have consoles open, and tells them of this one's.
    pub(crate) async fn share_presence(&self) -> Result<()> {
        let (now, replica) = (Timestamp::now(), &self.0.replica);
        let all = self.store().every::<Attended>(&Attended::all(ROOT)).await?;
        let others = all.into_iter().filter(|one| one.replica != *replica && one.at + LEASE > now);
        let news = {
            let mut consoles = self.0.presence.0.lock();
            consoles.elsewhere = others.flat_map(|one| one.value.workspaces).collect();
            let workspaces: HashSet<_> = consoles.here.keys().cloned().collect();
            let is_known = consoles.published.as_ref().map_or(workspaces.is_empty(), |last| {
                last.workspaces == workspaces
                    && (workspaces.is_empty() || now < last.at + LEASE / 2)
            });
            (!is_known).then(|| Attended { replica: replica.clone(), workspaces, at: now })
        };
        if let Some(news) = news {
            self.store().put(ROOT, &news, Expect::Anything).await?;
            self.0.presence.0.lock().published = Some(news);
        }
        Ok(())
    }
}
