//! Writing and reading the ledger.

use std::sync::Arc;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Caller, Page, Paging, Result, Right, Service, Workspace,
    names::check_label,
    ports::{Entry, EntryFilter, Grain, NumberedEntry, Outcome, Usage},
};

/// Calls and credits, added up.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct UsageReport {
    /// One row for each workspace, span of time and outcome.
    pub usage: Vec<Usage>,
}

impl Entry {
    pub(crate) fn new(workspace: Arc<str>, by: &Caller, outcome: Outcome, at: Timestamp) -> Self {
        Self {
            workspace,
            at,
            outcome,
            caller: by.label().clone(),
            user: by.user().cloned(),
            call_id: None,
            tool: None,
            class: None,
            gate: None,
            confirmed_by: None,
            duration_micros: 0,
            credits: 0,
            detail: None,
        }
    }
}

impl EntryFilter {
    fn checked(self) -> Result<Self> {
        for (field, text) in [("tool", &self.tool), ("user", &self.user), ("callId", &self.call_id)]
        {
            text.as_ref().map_or(Ok(()), |text| check_label(field, text))?;
        }
        Ok(self)
    }
}

impl Service {
    /// The usage of every workspace.
    pub async fn usage(
        &self,
        caller: &Caller,
        filter: EntryFilter,
        grain: Grain,
    ) -> Result<UsageReport> {
        caller.require(Right::Operate)?;
        Ok(UsageReport { usage: self.store().usage(&filter.checked()?, grain).await? })
    }
}

impl Workspace {
    /// Ledger entries, newest first.
    pub async fn ledger(
        &self,
        filter: EntryFilter,
        paging: &Paging,
    ) -> Result<Page<NumberedEntry>> {
        let (filter, limit) = (self.confine(filter)?, paging.limit()?);
        let entries = self.service.store().entries(&filter, paging.position()?, limit + 1).await?;
        Ok(Page::of(entries, limit, |entry| entry.id))
    }

    /// This workspace's usage.
    pub async fn usage(&self, filter: EntryFilter, grain: Grain) -> Result<UsageReport> {
        Ok(UsageReport { usage: self.service.store().usage(&self.confine(filter)?, grain).await? })
    }

    fn confine(&self, filter: EntryFilter) -> Result<EntryFilter> {
        self.caller.require(Right::Observe)?;
        let filter = filter.checked()?;
        Ok(EntryFilter {
            workspace: Some(self.name().into()),
            // Earlier entries belong to a deleted workspace of the same name.
            since: filter.since.max(Some(self.settings.created)),
            user: self.caller.confined_to().map(ToString::to_string).or(filter.user),
            ..filter
        })
    }
}
