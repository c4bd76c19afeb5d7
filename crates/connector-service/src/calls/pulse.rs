//! A cheap way to learn that a workspace's inbox or settings have changed.

use mcp_proto::Digest;
use write_gate::State;

use super::stored::StoredCall;
use crate::{
    Result, Right, Workspace,
    ports::Selection,
    records::{Record, encode},
};

/// Where a workspace's stored calls and settings stand, in brief.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pulse {
    /// How many calls wait for a person's decision or answer.
    pub waiting: u64,
    /// Changes when a call is stored or moves on, and when the settings change.
    pub stamp: Digest,
}

impl Workspace {
    /// Takes the pulse, which reads no call's content but the newest's.
    pub async fn pulse(&self) -> Result<Pulse> {
        self.caller.require(Right::Observe)?;
        let store = self.store();
        let user = self.caller.confined_to().map(ToString::to_string);
        let all = Selection { user, ..StoredCall::all(self.name()) };
        let mut counts = Vec::new();
        for state in [State::Held, State::AwaitingInput, State::Approved, State::Running] {
            let open = Selection { tag: Some(state.as_str().into()), ..all.clone() };
            counts.push(store.count(&open).await?);
        }
        let newest =
            store.list(&all, None, 1).await?.pop().and_then(|it| Some(it.row.ok()?.revision));
        let stamp = Digest::of([encode(&(&counts, newest, self.snapshot.version))]);
        Ok(Pulse { waiting: counts[..2].iter().sum(), stamp })
    }
}
