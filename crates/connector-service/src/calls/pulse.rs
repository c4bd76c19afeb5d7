//! A cheap way to learn that a workspace's inbox or settings have changed.

use connector_model::{
    Result, Right,
    ports::Selection,
    records::{Record, encode},
};
use mcp_proto::Digest;
use write_gate::State;

use super::{Calls, stored::StoredCall};

/// The newest calls in each state whose changes count, beyond the number of calls in it.
const WATCHED: usize = 100;

/// Where a workspace's stored calls and settings stand, in brief.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pulse {
    /// How many calls wait for a person's decision or answer.
    pub waiting: u64,
    /// Changes when a call is stored or moves on, and when the settings change.
    pub stamp: Digest,
}

impl Calls<'_> {
    /// Takes the pulse, which loads no call.
    pub async fn pulse(self) -> Result<Pulse> {
        let (context, store) = (self.context, self.context.store());
        context.caller.require(Right::Observe)?;
        let user = context.caller.confined_to().map(ToString::to_string);
        let all = Selection { user, ..StoredCall::all(context.name()) };
        let (mut counts, mut newest) = (Vec::new(), store.list_revisions(&all, None, 1).await?);
        for state in [State::Held, State::AwaitingInput, State::Approved, State::Running] {
            let open = Selection { tag: Some(state.as_str().into()), ..all.clone() };
            let first = store.list_revisions(&open, None, WATCHED).await?;
            let is_all = first.len() < WATCHED;
            counts.push(if is_all { first.len() as u64 } else { store.count(&open).await? });
            newest.extend(first);
        }
        let revisions: Vec<_> = newest.iter().map(|call| call.revision).collect();
        let stamp = Digest::of([encode(&(&counts, revisions, context.snapshot.version))]);
        Ok(Pulse { waiting: counts[..2].iter().sum(), stamp })
    }
}
