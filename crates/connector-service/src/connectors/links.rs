//! A connector's sessions with its server, one for each user and credential, and its health.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use parking_lot::{Mutex, RwLock};
use schemars::JsonSchema;
use serde::Serialize;
use smol_str::SmolStr;
use tokio_util::task::AbortOnDropHandle;

use super::{Access, Connector};
use crate::{
    Caller, Service,
    connectors::HasConnectors,
    limits::{DEFAULT_CALL_SECONDS, DEFAULT_IN_FLIGHT, SESSION_IDLE},
    ports::{Endpoint, Peer, Upstream, UpstreamError},
};

/// How a connector's server has been answering.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    /// Whether the last request was answered.
    pub healthy: bool,
    /// Calls waiting for the server now.
    pub in_flight: u32,
    /// Requests that have gone unanswered since the last answer.
    pub consecutive_failures: u32,
    /// Why the last of them did.
    pub last_error: Option<String>,
}

/// One session.
pub(crate) struct Link {
    pub(crate) peer: Arc<dyn Peer>,
    /// The caller that it was opened for, and the id of its credential if it has its own.
    pub(crate) opened_for: Caller,
    pub(crate) credential: Option<Arc<str>>,
    used: AtomicBool,
    idle_since: Mutex<Instant>,
    watcher: Mutex<Option<AbortOnDropHandle<()>>>,
}

pub(crate) struct Links {
    endpoint: Endpoint,
    /// By user; the empty name is for callers with none.
    open: RwLock<HashMap<SmolStr, Arc<Link>>>,
    max_in_flight: u32,
    in_flight: AtomicU32,
    failures: AtomicU32,
    last_error: Mutex<String>,
}

/// A place among the calls in flight.
pub(crate) struct Seat(Arc<Links>);

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.in_flight.fetch_sub(1, Relaxed);
    }
}

impl Links {
    pub(super) fn new(workspace: &str, Connector { spec, target, .. }: &Connector) -> Self {
        let seconds = spec.timeout_seconds.unwrap_or(DEFAULT_CALL_SECONDS);
        Self {
            endpoint: Endpoint {
                workspace: workspace.into(),
                target: target.clone(),
                discover: spec.protocol_version_discovery.unwrap_or(true),
                follow_redirects: !spec.forward_principal,
                call_timeout: Duration::from_secs(seconds.into()),
            },
            open: RwLock::default(),
            max_in_flight: spec.max_in_flight.unwrap_or(DEFAULT_IN_FLIGHT),
            in_flight: AtomicU32::new(0),
            failures: AtomicU32::new(0),
            last_error: Mutex::default(),
        }
    }

    pub(crate) fn call_timeout(&self) -> Duration {
        self.endpoint.call_timeout
    }

    pub(crate) fn get(
        &self,
        upstream: &dyn Upstream,
        caller: &Caller,
        access: &Access,
    ) -> Arc<Link> {
        let user = name_of(caller);
        let credential = access.credential.as_ref().map(|credential| &credential.id);
        let fits = |link: &&Arc<Link>| link.credential.as_ref() == credential;
        if let Some(link) = self.open.read().get(user).filter(fits) {
            link.used.store(true, Relaxed);
            return link.clone();
        }
        let mut open = self.open.write();
        if let Some(link) = open.get(user).filter(fits) {
            return link.clone();
        }
        let link = Arc::new(Link {
            peer: upstream.peer(&self.endpoint),
            opened_for: caller.clone(),
            credential: credential.cloned(),
            used: AtomicBool::new(true),
            idle_since: Mutex::new(Instant::now()),
            watcher: Mutex::default(),
        });
        open.insert(user.into(), link.clone());
        link
    }

    /// A session that is no one's, and ends when it is dropped.
    pub(crate) fn unlinked(&self, upstream: &dyn Upstream) -> Arc<dyn Peer> {
        upstream.peer(&self.endpoint)
    }

    pub(crate) fn seat(self: &Arc<Self>) -> Result<Seat, String> {
        let most = self.max_in_flight;
        self.in_flight
            .fetch_update(Relaxed, Relaxed, |count| (count < most).then_some(count + 1))
            .map(|_| Seat(self.clone()))
            .map_err(|_| {
                format!("the connector already has {most} calls in flight; try again shortly")
            })
    }

    /// Notes how a request went. Any answer, a refusal included, shows a live server.
    pub(crate) fn observe(&self, error: Option<&UpstreamError>) {
        match error {
            Some(
                UpstreamError::NotSent { message, .. } | UpstreamError::Unanswered { message, .. },
            ) => {
                self.last_error.lock().clone_from(message);
                self.failures.fetch_add(1, Relaxed);
            }
            _ => self.failures.store(0, Relaxed),
        }
    }

    pub(super) fn health(&self) -> Health {
        let failures = self.failures.load(Relaxed);
        Health {
            healthy: failures == 0,
            in_flight: self.in_flight.load(Relaxed),
            consecutive_failures: failures,
            last_error: (failures > 0).then(|| self.last_error.lock().clone()),
        }
    }

    fn close_idle(&self) {
        let now = Instant::now();
        self.open.write().retain(|_, link| {
            let mut idle_since = link.idle_since.lock();
            if link.used.swap(false, Relaxed) || Arc::strong_count(link) > 1 {
                *idle_since = now;
            }
            now - *idle_since < SESSION_IDLE
        });
    }

    /// Has each catalogue in use watched for changes, over one of the sessions that use it.
    pub(crate) fn watch(&self, service: &Service, workspace: &Arc<str>, connector: &str) {
        let open = self.open.write();
        let shared = || open.values().filter(|link| link.credential.is_none());
        let shared = shared().max_by_key(|link| link.watcher.lock().is_some());
        for link in open.values().filter(|link| link.credential.is_some()).chain(shared) {
            link.watcher.lock().get_or_insert_with(|| {
                let watching = service.clone().watch_tools(
                    workspace.clone(),
                    connector.into(),
                    link.opened_for.clone(),
                    link.peer.clone(),
                );
                AbortOnDropHandle::new(tokio::spawn(watching))
            });
        }
    }
}

/// What a caller's session is kept under.
fn name_of(caller: &Caller) -> &str {
    caller.user().map_or("", |user| user)
}

impl Service {
    pub(crate) fn tend_sessions(&self) {
        for (workspace, snapshot) in self.0.directory.loaded() {
            for connector in snapshot.connectors().values() {
                connector.links.close_idle();
                if connector.record.serving {
                    connector.links.watch(self, &workspace, connector.name());
                }
            }
        }
    }
}
