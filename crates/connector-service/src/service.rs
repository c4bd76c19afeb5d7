//! The service: what it is made of, and its start and end.

use std::{sync::Arc, time::Duration};

use classifier::Classifier;
use connector_directory::Directory;
use connector_identity::{Identity, Presence};
use connector_model::{Tasks, notices::Announcer};
use connector_outbox::{Channels, Outbox};
use connector_registry::Registry;
use metering::Plans;
use tokio::sync::Notify;
use write_gate::{Judge, Policy};

use crate::{
    Result, Secret, WorkspacePatch,
    calls::StaleCalls,
    credits::Meter,
    monitor::{Counters, ObservedStore},
    names::random_id,
    ports::{
        Authorizer, Clock, Mailer, Notifier, Store, SystemClock, TokenSource, Tracer, Upstream,
        WebhookSender,
    },
    rates::{Limiter, RateLimits},
};

/// The implementations that a [`Service`] runs on.
#[non_exhaustive]
pub struct Parts {
    /// Keeps its state.
    pub store: Arc<dyn Store>,
    /// Reaches MCP servers.
    pub upstream: Arc<dyn Upstream>,
    /// Tells reads from writes.
    pub classifier: Arc<dyn Classifier>,
    /// Tells the time. The default is the system's.
    pub clock: Arc<dyn Clock>,
    /// The model behind the `auto` approval policy.
    pub judge: Option<Arc<dyn Judge>>,
    /// A policy for every call, beside each connector's own. The stricter answer applies.
    pub policy: Option<Arc<dyn Policy>>,
    /// Tokens that the application keeps itself.
    pub tokens: Option<Arc<dyn TokenSource>>,
    /// Signs in to the servers of connectors that have `auth`.
    pub authorizer: Option<Arc<dyn Authorizer>>,
    /// Sends email. With none, notices show only in the console.
    pub mailer: Option<Arc<dyn Mailer>>,
    /// Calls webhooks. With none, none can be added.
    pub webhooks: Option<Arc<dyn WebhookSender>>,
    /// Hear at once of each notice that this replica makes.
    pub notifiers: Vec<Arc<dyn Notifier>>,
    /// Takes the spans of calls. With none, a caller's `traceparent` is only passed on.
    pub tracer: Option<Arc<dyn Tracer>>,
}

impl Parts {
    /// The required parts, and none of the optional ones.
    pub fn new(
        store: Arc<dyn Store>,
        upstream: Arc<dyn Upstream>,
        classifier: Arc<dyn Classifier>,
    ) -> Self {
        Self {
            store,
            upstream,
            classifier,
            clock: Arc::new(SystemClock),
            judge: None,
            policy: None,
            tokens: None,
            authorizer: None,
            mailer: None,
            webhooks: None,
            notifiers: Vec::new(),
            tracer: None,
        }
    }
}

/// The operator's choices.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Config {
    /// The operator's key. With none, only [`Caller::operator`](crate::Caller) has that role.
    pub operator_key: Option<Secret>,
    /// A key that can read [`Service::statistics`] and do nothing else.
    pub metrics_key: Option<Secret>,
    /// Where people reach the console, with no trailing slash.
    pub public_url: String,
    /// Where a sign-in may send a browser back to, whatever the query.
    pub return_urls: Vec<url::Url>,
    /// The plans that workspaces can be on.
    pub plans: Plans,
    /// The settings of a new workspace, where its request leaves them out.
    pub workspace_defaults: WorkspacePatch,
    /// How long a held call waits for a person, and then for its caller.
    pub confirmation_ttl: Duration,
    /// How long arguments, results and notices are kept.
    pub retention: Duration,
    /// How often each server's tools are compared with the pinned ones.
    pub check_interval: Duration,
    /// Whether held calls raise a notification on this machine's desktop.
    pub desktop_notifications: bool,
    /// How fast tools may be called.
    pub rate_limits: RateLimits,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            operator_key: None,
            metrics_key: None,
            public_url: "http://127.0.0.1:7411".into(),
            return_urls: Vec::new(),
            plans: Plans::default(),
            workspace_defaults: WorkspacePatch::default(),
            confirmation_ttl: Duration::from_secs(60 * 60),
            retention: Duration::from_secs(30 * 24 * 60 * 60),
            check_interval: Duration::from_secs(15 * 60),
            desktop_notifications: false,
            rate_limits: RateLimits::default(),
        }
    }
}

/// A running service. Clones share it.
#[derive(Clone)]
pub struct Service(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) parts: Parts,
    pub(crate) config: Config,
    /// Names this process among the replicas.
    pub(crate) replica: Arc<str>,
    pub(crate) directory: Directory,
    pub(crate) registry: Registry,
    pub(crate) counters: Arc<Counters>,
    pub(crate) limiter: Limiter,
    pub(crate) presence: Presence,
    pub(crate) announcer: Announcer,
    pub(crate) identity: Identity,
    pub(crate) outbox: Outbox,
    pub(crate) credits: Arc<Meter>,
    pub(crate) tasks: Tasks,
    /// Work that goes on until no call is left.
    pub(crate) last_tasks: Tasks,
}

impl Service {
    /// Starts the service and its background work on the current Tokio runtime.
    pub fn start(mut parts: Parts, config: Config) -> Self {
        let (posted, counters) = (Arc::new(Notify::new()), Arc::<Counters>::default());
        parts.store = Arc::new(ObservedStore {
            store: parts.store,
            counters: counters.clone(),
            notifiers: parts.notifiers.clone(),
            posted: posted.clone(),
        });
        let tasks = Tasks::default();
        let directory = Directory::start(
            parts.store.clone(),
            parts.clock.clone(),
            config.plans.clone(),
            Registry::sections(parts.judge.clone()),
            &tasks,
        );
        let announcer = Announcer::new(parts.clock.clone(), config.retention);
        let (last_tasks, counted) = (Tasks::default(), counters.clone());
        let channels = Channels {
            mailer: parts.mailer.clone(),
            webhooks: parts.webhooks.clone(),
            console_url: config.public_url.clone(),
            on_attempt: Box::new(move |channel, outcome| counted.count_attempt(channel, outcome)),
        };
        let service = Self(Arc::new_cyclic(|service| Shared {
            registry: Registry::start(
                directory.clone(),
                connector_registry::Ports {
                    upstream: parts.upstream.clone(),
                    classifier: parts.classifier.clone(),
                    judge: parts.judge.clone(),
                    tokens: parts.tokens.clone(),
                    authorizer: parts.authorizer.clone(),
                    announcer: announcer.clone(),
                    observer: Box::new(StaleCalls(service.clone())),
                },
                connector_registry::Config {
                    public_url: config.public_url.clone(),
                    return_urls: config.return_urls.clone(),
                    check_interval: config.check_interval,
                },
                &tasks,
            ),
            identity: Identity::new(
                directory.clone(),
                announcer.clone(),
                tasks.clone(),
                config.operator_key.as_ref(),
                &config.public_url,
            ),
            presence: Presence::start(&directory, config.desktop_notifications, &tasks),
            outbox: Outbox::start(directory.clone(), channels, posted, &tasks),
            credits: Meter::start(directory.clone(), announcer.clone(), &last_tasks),
            replica: random_id("").into(),
            limiter: Limiter::new(config.rate_limits),
            directory,
            announcer,
            tasks,
            last_tasks,
            counters,
            parts,
            config,
        }));
        service.spawn_workers();
        service
    }

    /// Its configuration.
    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// What it knows of connectors, for the steps of a sign-in that come with no workspace.
    pub fn registry(&self) -> &Registry {
        &self.0.registry
    }

    /// Whether it has a mail server.
    pub fn sends_email(&self) -> bool {
        self.0.parts.mailer.is_some()
    }

    /// Succeeds while the store is reachable and the ledger can be written.
    pub async fn ready(&self) -> Result<()> {
        self.0.directory.ensure_verified().await
    }

    /// Learns of every change of settings that any replica has acknowledged. It asks the store.
    pub async fn catch_up(&self) -> Result<()> {
        self.0.directory.verify().await
    }

    /// Ends background work and waits for decisions. Calls still run until [`Service::shutdown`].
    pub fn begin_shutdown(&self) {
        self.0.tasks.stopping().cancel();
    }

    /// Whether [`Service::begin_shutdown`] has been called.
    pub fn is_stopping(&self) -> bool {
        self.0.tasks.stopping().is_cancelled()
    }

    /// Resolves once [`Service::begin_shutdown`] has been called.
    pub async fn stopping(&self) {
        self.0.tasks.stopping().cancelled().await;
    }

    /// Waits for writes in flight to settle, gives leased credits back and ends every session.
    pub async fn shutdown(&self) {
        self.0.tasks.finish().await;
        self.0.last_tasks.finish().await;
        self.0.credits.close().await;
        self.0.registry.shutdown();
        self.0.directory.forget_everything();
    }

    pub(crate) fn store(&self) -> &(dyn Store + 'static) {
        &*self.0.parts.store
    }
}
