//! Numbered entries as they are kept: a row of `ledger_blocks` holds consecutive entries of one
//! workspace, as JSON. On SQLite, a row for each entry costs a call some 3 µs more.

use std::sync::Arc;

use connector_model::ports::{Entry, EntryFilter, NumberedEntry};
use serde::{Deserialize, Serialize, de::value::StrDeserializer};

use super::line::require_known;
use crate::{
    Result,
    db::{Fields, Value, time},
    error::damaged,
};

/// Hosts rely on this to page through the view `ledger_entries`.
pub(super) const MAX_ENTRIES: usize = 256;

/// One entry of a block. The view `ledger_entries` reads these names.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Item<S> {
    pub(super) at: i64,
    pub(super) outcome: S,
    pub(super) caller: S,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) user: Option<S>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) call_id: Option<S>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) tool: Option<S>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) class: Option<S>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) gate: Option<S>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) confirmed_by: Option<S>,
    pub(super) micros: u64,
    pub(super) credits: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) detail: Option<S>,
}

pub(super) fn encode(items: &[impl Serialize]) -> Result<Value> {
    serde_json::to_string(items).map(Value::Text).map_err(damaged)
}

pub(super) struct Block {
    /// The number of its first entry.
    pub(super) id: i64,
    pub(super) workspace: Arc<str>,
    pub(super) items: Vec<Item<Arc<str>>>,
}

impl Block {
    pub(super) fn read(mut row: Fields) -> Result<Self> {
        let id = row.take()?;
        require_known(row.take()?)?;
        let workspace = row.take()?;
        let items = serde_json::from_str(&row.take::<String>()?);
        let items = items.map_err(|_| damaged(format!("the ledger's block {id}")))?;
        Ok(Self { id, workspace, items })
    }

    /// Its entries that match, the latest first.
    pub(super) fn matches(
        self,
        filter: &EntryFilter,
    ) -> impl Iterator<Item = Result<NumberedEntry>> {
        let Self { id, workspace, items } = self;
        let is = |wanted: &Option<String>, found: &Option<Arc<str>>| {
            wanted.is_none() || wanted.as_deref() == found.as_deref()
        };
        let found = items.into_iter().enumerate().rev().filter(move |(_, item)| {
            is(&filter.tool, &item.tool)
                && is(&filter.user, &item.user)
                && is(&filter.call_id, &item.call_id)
                && filter.outcome.is_none_or(|outcome| outcome.as_str() == &*item.outcome)
                && filter.since.is_none_or(|since| item.at >= since.as_microsecond())
                && filter.until.is_none_or(|until| item.at < until.as_microsecond())
        });
        found.map(move |(offset, item)| {
            let entry = Entry {
                workspace: workspace.clone(),
                at: time(item.at)?,
                outcome: named(&item.outcome)?,
                caller: item.caller,
                user: item.user,
                call_id: item.call_id,
                tool: item.tool,
                class: item.class.as_deref().map(named).transpose()?,
                gate: item.gate.as_deref().map(named).transpose()?,
                confirmed_by: item.confirmed_by,
                duration_micros: item.micros,
                credits: item.credits,
                detail: item.detail.as_deref().map(Into::into),
            };
            Ok(NumberedEntry { id: id + offset as i64, entry })
        })
    }
}

/// The variant of an enum that has this name in JSON.
pub(super) fn named<T: serde::de::DeserializeOwned>(name: &str) -> Result<T> {
    T::deserialize(StrDeserializer::<serde::de::value::Error>::new(name)).map_err(damaged)
}
