//! The stored form of an entry.

use connector_model::ports::{Entry, EntryFilter};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize, de::value::StrDeserializer};

use crate::{Result, error::damaged, leases::LeaseName};

pub(super) const DAY_MICROS: i64 = 86_400_000_000;

/// An entry, borrowed. The order of the fields is part of the database's format.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Line<'a> {
    pub(super) workspace: &'a str,
    pub(super) at: i64,
    pub(super) outcome: &'a str,
    pub(super) caller: &'a str,
    pub(super) user: Option<&'a str>,
    pub(super) call_id: Option<&'a str>,
    pub(super) tool: Option<&'a str>,
    class: Option<&'a str>,
    gate: Option<&'a str>,
    pub(super) confirmed_by: Option<&'a str>,
    duration_micros: u64,
    pub(super) credits: u32,
    detail: Option<&'a str>,
    /// The lease that it is still to be posted to.
    #[serde(borrow)]
    pub(super) charge: Option<LeaseName<'a>>,
}

impl<'a> Line<'a> {
    pub(super) fn new(entry: &'a Entry, charge: Option<LeaseName<'a>>) -> Self {
        Self {
            workspace: &entry.workspace,
            at: entry.at.as_microsecond(),
            outcome: entry.outcome.as_str(),
            caller: &entry.caller,
            user: entry.user.as_deref(),
            call_id: entry.call_id.as_deref(),
            tool: entry.tool.as_deref(),
            class: entry.class.map(|class| class.as_str()),
            gate: entry.gate.map(|gate| gate.as_str()),
            confirmed_by: entry.confirmed_by.as_deref(),
            duration_micros: entry.duration_micros,
            credits: entry.credits,
            detail: entry.detail.as_deref(),
            charge,
        }
    }

    pub(super) fn to_entry(&self) -> Result<Entry> {
        Ok(Entry {
            workspace: self.workspace.into(),
            at: time(self.at)?,
            outcome: named(self.outcome)?,
            caller: self.caller.into(),
            user: self.user.map(Into::into),
            call_id: self.call_id.map(Into::into),
            tool: self.tool.map(Into::into),
            class: self.class.map(named).transpose()?,
            gate: self.gate.map(named).transpose()?,
            confirmed_by: self.confirmed_by.map(Into::into),
            duration_micros: self.duration_micros,
            credits: self.credits,
            detail: self.detail.map(Into::into),
        })
    }

    /// Days since the Unix epoch.
    pub(super) fn day(&self) -> i64 {
        self.at.div_euclid(DAY_MICROS)
    }

    pub(super) fn matches(&self, filter: &EntryFilter) -> bool {
        let is = |wanted: &Option<String>, found| wanted.is_none() || wanted.as_deref() == found;
        is(&filter.workspace, Some(self.workspace))
            && is(&filter.tool, self.tool)
            && is(&filter.user, self.user)
            && is(&filter.call_id, self.call_id)
            && filter.outcome.is_none_or(|outcome| outcome.as_str() == self.outcome)
            && span(filter).contains(&self.at)
    }

    pub(super) fn write(&self, to: &mut Vec<u8>) -> Result<()> {
        *to = postcard::to_extend(self, std::mem::take(to)).map_err(damaged)?;
        Ok(())
    }

    pub(super) fn write_all(lines: &[Self]) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        lines.iter().try_for_each(|line| line.write(&mut bytes))?;
        Ok(bytes)
    }

    /// Reads the first line, and moves `bytes` past it.
    pub(super) fn read(bytes: &mut &'a [u8]) -> Result<Option<Self>> {
        if bytes.is_empty() {
            return Ok(None);
        }
        let (line, rest) = postcard::take_from_bytes(bytes).map_err(damaged)?;
        *bytes = rest;
        Ok(Some(line))
    }

    pub(super) fn read_all(mut bytes: &'a [u8]) -> Result<Vec<Self>> {
        std::iter::from_fn(|| Self::read(&mut bytes).transpose()).collect()
    }
}

/// The times that a filter lets through.
pub(super) fn span(filter: &EntryFilter) -> std::ops::Range<i64> {
    let micros = |time: Option<Timestamp>, or: Timestamp| time.unwrap_or(or).as_microsecond();
    micros(filter.since, Timestamp::MIN)..micros(filter.until, Timestamp::MAX)
}

pub(super) fn time(micros: i64) -> Result<Timestamp> {
    Timestamp::from_duration(SignedDuration::from_micros(micros)).map_err(damaged)
}

/// The variant of an enum that has this name in JSON.
pub(super) fn named<T: serde::de::DeserializeOwned>(name: &str) -> Result<T> {
    T::deserialize(StrDeserializer::<serde::de::value::Error>::new(name)).map_err(damaged)
}
