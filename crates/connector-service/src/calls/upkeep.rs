//! Closing calls that time or a change of their connector has overtaken, with nobody asking.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use connector_directory::{Caller, Context, Directory};
use connector_model::{Paging, Result, Tasks, limits::LEASE, records::Record};
use connector_registry::{Observer, Registry, Tools};
use write_gate::{Event, State, Void};

use super::{CallStore, stored::StoredCall};

const TICK: Duration = Duration::from_secs(1);
/// How long another replica's change to a call can go unnoticed by a request that waits for it.
const POLL: Duration = Duration::from_millis(500);
/// A call is loaded whole, and can take megabytes.
const BATCH: usize = 8;

impl CallStore {
    /// Starts expiring calls, and watching those that requests wait for. `last_tasks` go on until
    /// no request is left.
    pub(crate) fn start_upkeep(
        self: &Arc<Self>,
        directory: &Directory,
        tasks: &Tasks,
        last_tasks: &Tasks,
    ) {
        let parts = (self.clone(), directory.clone());
        tasks.repeat("expiring calls", TICK, &parts, |(stored, directory)| async move {
            stored.close_due(&directory).await
        });
        last_tasks.repeat("watching calls", POLL, &parts, |(stored, directory)| async move {
            stored.watchers.poll(&directory).await;
            Ok(())
        });
    }

    async fn close_due(&self, directory: &Directory) -> Result<()> {
        let mut all = Ok(());
        loop {
            let now = directory.now();
            let due =
                directory.store().claim_due::<StoredCall>(now, now + LEASE, BATCH, &[]).await?;
            if due.is_empty() {
                return all;
            }
            for (workspace, mut call) in due {
                let closing = async {
                    let context = directory.enter(Caller::system(), &workspace).await?;
                    self.catch_up(&context, &mut call).await
                };
                // A call that fails here is due again later, and holds up no other.
                all = all.and(
                    closing
                        .await
                        .or_else(|error| if error.is_stale() { Ok(()) } else { Err(error) }),
                );
            }
        }
    }
}

/// Voids a connector's waiting calls that could no longer run, so that nobody is asked about them.
/// Whatever this misses is voided when it is resumed.
pub(crate) struct VoidOutdated(pub(crate) Arc<CallStore>);

#[async_trait]
impl Observer for VoidOutdated {
    async fn connector_changed(&self, registry: &Registry, context: &Context, connector: &str) {
        let voiding = || async {
            let context = context.acting_as(Caller::system()).await?;
            void_outdated(&self.0, &context, &registry.tools(&context), connector).await
        };
        if let Err(error) = context.directory.retrying(voiding).await {
            tracing::warn!(workspace = context.name(), connector, %error, "void calls are still listed");
        }
    }
}

async fn void_outdated(
    stored: &CallStore,
    context: &Context,
    tools: &Tools,
    connector: &str,
) -> Result<()> {
    let targets = tools.targets(connector).await?;
    // A user's own catalogue may not be among those that the targets come from.
    let is_outdated = |call: &StoredCall| match &targets {
        Some(targets) => {
            !call.is_personal && !targets.contains(&call.confirmation.binding().target)
        }
        None => true,
    };
    for state in [State::Held, State::Approved, State::AwaitingInput] {
        let waiting = StoredCall::tagged(context.name(), state.as_str());
        let mut paging = Some(Paging::default());
        while let Some(wanted) = &paging {
            let (page, _memory) = stored.page(context, &waiting, wanted).await?;
            for mut call in page.items {
                if call.connector() == connector && call.state().is_waiting() && is_outdated(&call)
                {
                    let void = Event::Void(Void::Changed);
                    stored.step_with(context, &mut call, void, context.transaction()).await?;
                }
            }
            paging = page.next_cursor.map(|next| Paging { cursor: Some(next), limit: None });
        }
    }
    Ok(())
}
