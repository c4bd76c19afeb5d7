//! Writing and reading the ledger.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Caller, Page, Paging, Result, Right, Service, Workspace,
    names::check_label,
    ports::{EntryFilter, Grain, NumberedEntry, Usage},
};

/// Calls and credits, added up.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct UsageReport {
    /// One row for each workspace, span of time and outcome.
    pub usage: Vec<Usage>,
}

fn checked(filter: EntryFilter) -> Result<EntryFilter> {
    for (field, text) in
        [("tool", &filter.tool), ("user", &filter.user), ("callId", &filter.call_id)]
    {
        text.as_ref().map_or(Ok(()), |text| check_label(field, text))?;
    }
    Ok(filter)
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
        Ok(UsageReport { usage: self.store().usage(&checked(filter)?, grain).await? })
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
        let entries = self.context.store().entries(&filter, paging.position()?, limit + 1).await?;
        Ok(Page::of(entries, limit, |entry| entry.id))
    }

    /// This workspace's usage.
    pub async fn usage(&self, filter: EntryFilter, grain: Grain) -> Result<UsageReport> {
        Ok(UsageReport { usage: self.context.store().usage(&self.confine(filter)?, grain).await? })
    }

    fn confine(&self, filter: EntryFilter) -> Result<EntryFilter> {
        self.context.caller.require(Right::Observe)?;
        let filter = checked(filter)?;
        Ok(EntryFilter {
            workspace: Some(self.name().into()),
            // Earlier entries belong to a deleted workspace of the same name.
            since: filter.since.max(Some(self.context.settings.created)),
            user: self.context.caller.confined_to().map(ToString::to_string).or(filter.user),
            ..filter
        })
    }
}
