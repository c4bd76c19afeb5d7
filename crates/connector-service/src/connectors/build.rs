//! Builds and periodic checks, each done by the replica that holds its lease.

use jiff::Timestamp;
use mcp_proto::text::clean;
use serde::{Deserialize, Serialize};

use super::{Access, Built, ConnectorState, JobRoom};
use crate::{
    Caller, Error, Event, Result, Service, Workspace,
    catalogue::{Catalogue, ListingError},
    connectors::HasConnectors,
    limits::LEASE,
    names::random_id,
    ports::{Expect, Index},
    records::{Record, Stored},
    sign_in::Shortfall,
};

const MAX_ERROR_CHARS: usize = 2_000;

/// A connector's next piece of background work: its build if it is building, or else a check.
#[derive(Serialize, Deserialize)]
pub(crate) struct Job {
    connector: String,
    due: Option<Timestamp>,
    /// Names the run that holds the lease.
    claim: Option<String>,
}

impl Job {
    /// Writing this also takes the job from any replica that is running it.
    pub(super) fn now(connector: &str) -> Self {
        Self { connector: connector.into(), due: Some(Timestamp::now()), claim: None }
    }
}

impl Record for Job {
    const KIND: &'static str = "job";

    fn key(&self) -> String {
        self.connector.clone()
    }

    fn index(&self) -> Index {
        Index { due: self.due, ..Index::default() }
    }
}

impl Service {
    pub(crate) async fn start_due_jobs(&self, room: &JobRoom) -> Result<()> {
        let (free, sated) = room.vacancies();
        for row in self.store().due_outside(&sated, Job::KIND, Timestamp::now(), free).await? {
            let Some(place) = room.take(&row.address.scope) else {
                // Other workspaces' jobs may wait behind this batch.
                self.0.job_waiting.notify_one();
                continue;
            };
            let (service, workspace) = (self.clone(), row.address.scope.clone());
            // Its key says all that is needed, so a damaged job holds up no other.
            let value = Job::now(&row.address.key);
            let mut job = Stored { value, revision: row.revision };
            (job.due, job.claim) = (Some(Timestamp::now() + LEASE), Some(random_id("")));
            match self.store().save(&workspace, &mut job).await {
                Err(error) if error.is_stale() => continue,
                claimed => claimed?,
            }
            self.0.tasks.spawn_until_stopped(async move {
                match service.run_job(&workspace, &job).await {
                    Err(error) if !error.is_stale() => {
                        tracing::warn!(%workspace, %error, "a build or check will be tried again");
                    }
                    _ => {}
                }
                drop(place);
                service.0.job_waiting.notify_one();
            });
        }
        Ok(())
    }

    async fn run_job(&self, workspace: &str, job: &Job) -> Result<()> {
        self.0.directory.verify().await?;
        let workspace = self.workspace(Caller::system(), workspace).await?;
        let connector = workspace.snapshot.connector(&job.connector)?.clone();
        let access = Access::default();
        if connector.record.state == ConnectorState::Building {
            let found = workspace.leased(job, workspace.survey(&connector, &access, None)).await?;
            let found = match found {
                Err(ListingError::Service(error)) => return Err(error),
                Err(ListingError::Credential(Shortfall::SignIn { .. })) => {
                    Ok(Catalogue::locked(&connector.record))
                }
                found => found.map_err(|cause| clean(&cause.to_string(), MAX_ERROR_CHARS)),
            };
            self.0.directory.retrying(|| workspace.finish_build(job, &found)).await?;
            workspace.void_stale_calls(connector.name()).await;
            if found.is_ok() {
                connector.links.watch(self, workspace.shared_name(), connector.name());
            }
            return Ok(());
        }
        if workspace.switches().plan_allows
            && let Err(error) = workspace.leased(job, workspace.check(&connector, &access)).await?
        {
            tracing::debug!(workspace = workspace.name(), connector = connector.name(), %error, "a check failed");
        }
        self.0
            .directory
            .retrying(|| async {
                let Some(mut job) = workspace.still_claimed(job).await? else { return Ok(()) };
                (job.due, job.claim) =
                    (Some(Timestamp::now() + self.config().check_interval), None);
                self.store().save(workspace.name(), &mut job).await
            })
            .await
    }
}

impl Workspace {
    /// Runs `work` for as long as this run holds the job.
    async fn leased<T>(&self, job: &Job, work: impl Future<Output = T>) -> Result<T> {
        let renew = |stored: &mut Job, until| {
            stored.due = Some(until);
            stored.claim == job.claim
        };
        tokio::select! {
            done = work => Ok(done),
            () = self.store().keep_leased(self.clock(), self.name(), &job.connector, renew) => Err(Error::Stale),
        }
    }

    async fn still_claimed(&self, job: &Job) -> Result<Option<Stored<Job>>> {
        let stored = self.store().load::<Job>(self.name(), &job.connector).await?;
        Ok(stored.filter(|stored| stored.claim == job.claim))
    }

    async fn finish_build(&self, job: &Job, found: &Result<Catalogue, String>) -> Result<()> {
        let (store, name) = (self.store(), job.connector.as_str());
        let mut edit = self.edit().await?;
        let Some(job) = self.still_claimed(job).await? else { return Ok(()) };
        let mut connector = crate::connectors::connector_to_edit(&edit, name)?;
        let now = Timestamp::now();
        let (event, due) = match found {
            Ok(catalogue) => {
                let before = store.load::<Catalogue>(self.name(), &catalogue.key()).await?;
                let changes = before.map(|before| {
                    crate::catalogue::changes_between(&before.tools, &catalogue.tools)
                });
                let tools = catalogue.tools.len();
                // Users' own catalogues go too, and are listed again when next used.
                edit.delete_tagged::<Catalogue>(name);
                edit.put(catalogue);
                connector.forget_stale_classes(&catalogue.tools);
                connector.built = Some(Built {
                    built_at: now,
                    server: catalogue.server.clone(),
                    tool_count: tools,
                    changes: changes.clone(),
                    pending_changes: 0,
                    sign_in_required: catalogue.is_locked,
                });
                let due = now + self.service.config().check_interval;
                (Event::ConnectorReady { connector: name.into(), tools, changes }, Some(due))
            }
            Err(error) => {
                (Event::ConnectorFailed { connector: name.into(), error: error.clone() }, None)
            }
        };
        connector.serving = found.is_ok();
        connector.state =
            if found.is_ok() { ConnectorState::Ready } else { ConnectorState::Failed };
        connector.error = found.as_ref().err().cloned();
        edit.put(&connector);
        let next = Job { connector: name.into(), due, claim: None };
        edit.transaction.put(self.name(), &next, Expect::Revision(job.revision));
        self.service.0.announcer.announce(&mut edit.transaction, self.name(), event);
        let outcome = if found.is_ok() { "is ready" } else { "failed to build" };
        edit.commit(&self.caller, format!("the connector {name} {outcome}")).await
    }
}
