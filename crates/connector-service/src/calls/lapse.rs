//! Closing calls that time or a change of settings has overtaken.

use std::sync::Weak;

use connector_directory::Context;
use connector_registry::Observer;
use jiff::Timestamp;
use write_gate::State;

use super::{send::lost, stored::StoredCall};
use crate::{
    Caller, Error, Paging, Result, Service, Workspace,
    ports::Transaction,
    records::{Record, Stored},
    service::Shared,
};

/// A call is loaded whole, and can take megabytes.
const BATCH: usize = 16;

/// Voids the calls that a change of their connector has overtaken.
pub(crate) struct StaleCalls(pub(crate) Weak<Shared>);

#[async_trait::async_trait]
impl Observer for StaleCalls {
    async fn connector_changed(&self, context: &Context, connector: &str) {
        if let Some(service) = self.0.upgrade().map(Service) {
            Workspace { service, context: context.clone() }.void_stale_calls(connector).await;
        }
    }
}

impl Service {
    pub(crate) async fn lapse_due(&self) -> Result<()> {
        // A workspace with a call that cannot be read must not hold up the others.
        let (mut failed, mut all) = (Vec::new(), Ok(()));
        loop {
            let due = self
                .store()
                .due_outside(&failed, StoredCall::KIND, Timestamp::now(), BATCH)
                .await?;
            for row in &due {
                let lapsing = async {
                    let workspace = self.workspace(Caller::system(), &row.address.scope).await?;
                    workspace.lapse(Stored::decode(row)?).await.map(drop)
                };
                if let Err(error) = lapsing.await {
                    failed.push(row.address.scope.clone());
                    all = Err(error);
                }
            }
            if due.len() < BATCH {
                return all;
            }
            failed.sort_unstable();
            failed.dedup();
        }
    }
}

impl Workspace {
    /// A stored call, with what time has done to it recorded.
    pub(super) async fn settled_call(&self, id: &str) -> Result<Stored<StoredCall>> {
        self.lapse(self.load_call(id).await?.ok_or_else(|| Error::missing("held call", id))?).await
    }

    pub(super) async fn lapse(&self, mut call: Stored<StoredCall>) -> Result<Stored<StoredCall>> {
        let now = Timestamp::now();
        while call.confirmation.lapse(now) {
            let mut transaction = Transaction::default();
            if call.state() == State::OutcomeUnknown {
                let ending = call.named(lost(
                    call.effect(),
                    "the service stopped while the call was with its server",
                ));
                call.ended = Some((&ending).into());
                transaction.changes.push(self.bill(&mut call, now, &ending));
            }
            match self.save_call(&mut call, transaction).await {
                Err(error) if error.is_stale() => {
                    call = self
                        .load_call(&call.id)
                        .await?
                        .ok_or_else(|| Error::missing("held call", &call.id))?;
                }
                saved => saved?,
            }
        }
        Ok(call)
    }

    /// Voids a connector's open calls that could no longer run, so that no one is asked about them.
    /// Whatever this misses is voided when it is resumed.
    async fn void_stale_calls(&self, connector: &str) {
        let voiding =
            || async { self.acting_as(Caller::system()).await?.void_stale(connector).await };
        if let Err(error) = self.directory.retrying(voiding).await {
            tracing::warn!(workspace = self.name(), connector, %error, "stale calls are still listed");
        }
    }

    async fn void_stale(&self, name: &str) -> Result<()> {
        for state in [State::Held, State::Approved, State::AwaitingInput] {
            let open = StoredCall::tagged(self.name(), state.as_str());
            let mut paging = Some(Paging::default());
            while let Some(wanted) = &paging {
                let page = self.store().page::<StoredCall>(&open, wanted).await?;
                for call in page.items.into_iter().filter(|call| call.names().0 == name) {
                    self.void_if_stale(call).await?;
                }
                paging = page.next_cursor.map(|next| Paging { cursor: Some(next), limit: None });
            }
        }
        Ok(())
    }

    async fn void_if_stale(&self, mut call: Stored<StoredCall>) -> Result<()> {
        if self.is_stale(&call).await? && call.confirmation.void(Timestamp::now()).is_ok() {
            let requires = vec![(self.name().into(), self.snapshot.version)];
            self.save_call(&mut call, Transaction { requires, ..Transaction::default() }).await?;
        }
        Ok(())
    }

    async fn is_stale(&self, call: &StoredCall) -> Result<bool> {
        let Some(targets) = self.tools().targets(call.names().0).await? else { return Ok(true) };
        Ok(!call.is_personal && !targets.contains(&call.confirmation.binding().target))
    }
}
