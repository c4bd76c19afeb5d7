//! Storing a call for a person to decide, or joining the identical one that is already open.

use std::sync::Arc;

use jiff::Timestamp;
use mcp_proto::{Arguments, Digest};
use serde::{Deserialize, Serialize};
use write_gate::{Confirmation, Refusal, State};

use super::{
    Earlier, Intent, Pursuit,
    answer::Ending,
    prepare::{GatedRoute, Prepared, Route},
    stored::{StoredCall, content},
};
use crate::{
    Error, Event, Result, Workspace,
    limits::{MAX_HELD_BYTES, MAX_HELD_CALLS, MAX_WORKSPACE_HELD_BYTES, SMALL_CALL_BYTES},
    names::random_id,
    ports::{Change, Expect, Index, Selection, Transaction},
    records::{Record, Stored, encode},
};

/// Leads to a call: from its content, or from the id of a request that joined it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Pointer {
    key: String,
    call_id: Arc<str>,
    user: Option<Arc<str>>,
    expires: Timestamp,
}

impl Record for Pointer {
    const KIND: &'static str = "call-pointer";

    fn key(&self) -> String {
        self.key.clone()
    }

    fn index(&self) -> Index {
        let user = self.user.as_deref().map(str::to_owned);
        Index { user, expires: Some(self.expires), ..Index::default() }
    }
}

fn joined_key(call_id: &str) -> String {
    format!("id/{call_id}")
}

impl Workspace {
    /// `lapsed` is the call that had this id and never ran, if there is one.
    pub(super) async fn hold(
        &self,
        intent: &Intent,
        prepared: Prepared,
        lapsed: Option<&Stored<StoredCall>>,
    ) -> Result<Pursuit> {
        let Prepared { route, cleared, provided, credit, .. } = prepared;
        // The credit is taken when the call runs.
        drop(credit);
        let (store, now) = (self.store(), Timestamp::now());
        if intent.is_named
            && let Some(joined) = self.joined_call(&intent.call_id).await?
        {
            joined.check_repeat(&self.caller, intent).or_else(|conflict| {
                let own = route.own_arguments(intent);
                let same = joined.is_from(&self.caller)
                    && content(&joined.tool, &joined.own) == content(&route.tool().qualified, &own);
                if same { Ok(()) } else { Err(conflict) }
            })?;
            if !joined.can_be_held_again(now) {
                return Ok(Pursuit::of(joined.id.clone()));
            }
        }

        let identity = self.identity(intent, &route, &route.own_arguments(intent));
        let latest = store.load::<Pointer>(self.name(), &identity).await?;
        let prior = match &latest {
            Some(latest) => self.load_call(&latest.call_id).await?,
            None => None,
        };
        let mut transaction = Transaction::default();
        if let Some(open) = prior.as_ref().filter(|prior| self.joins(intent, &route, prior, now)) {
            if intent.is_named && open.id != intent.call_id {
                let pointer = self.pointer(joined_key(&intent.call_id), &open.id);
                transaction.put(self.name(), &pointer, Expect::Anything);
                store.commit(transaction).await?;
            }
            return Ok(Pursuit::of(open.id.clone()));
        }

        let expires = now + self.service.config().confirmation_ttl;
        let confirmation = Confirmation::hold(cleared.call(), route.binding(self), expires);
        let mut call = StoredCall::new(self, intent, &route, provided, confirmation);
        call.earlier = prior.and_then(|prior| Earlier::of(&prior, now));
        let mut place = Stored::expectation(lapsed);
        // A prompt that is still on someone's screen must not approve what it does not show.
        if let Some(lapsed) = lapsed.filter(|lapsed| lapsed.provided != call.provided) {
            call.id = random_id("call_").into();
            transaction.put(self.name(), &lapsed.value, place);
            let pointer = self.pointer(joined_key(&lapsed.id), &call.id);
            transaction.put(self.name(), &pointer, Expect::Anything);
            place = Expect::Absent;
        }
        let refusal = call.named(Ending::from(Refusal::unconfirmed(&call.tool)));
        transaction.requires.push((self.name().into(), self.snapshot.version));
        route.require_credential(&mut transaction);
        transaction.put(self.name(), &call, place);
        self.check_room(transaction.bytes()).await?;
        transaction.put(
            self.name(),
            &self.pointer(identity, &call.id),
            Stored::expectation(latest.as_ref()),
        );
        transaction.changes.push(Change::Record(self.call_entry(&call, intent.began, &refusal)));
        self.announce_held(&mut transaction, &call);
        store.commit(transaction).await?;
        self.call_changed(&call.id);
        Ok(Pursuit::just_held(call.id, self.snapshot.version))
    }

    pub(super) fn announce_held(&self, transaction: &mut Transaction, call: &StoredCall) {
        let (call_id, tool, user) =
            (call.id.clone(), call.tool.clone(), call.caller().user().cloned());
        let event = Event::CallHeld { call_id, tool, user, url: self.approval_url(&call.id) };
        self.service.0.announcer.announce(transaction, self.name(), event);
    }

    /// The call that a request with this id joined.
    pub(super) async fn joined_call(&self, id: &str) -> Result<Option<Stored<StoredCall>>> {
        match self.store().load::<Pointer>(self.name(), &joined_key(id)).await? {
            Some(pointer) => self.load_call(&pointer.call_id).await,
            None => Ok(None),
        }
    }

    /// Equal for calls that would send the same request for the same caller, their ids aside.
    fn identity(&self, intent: &Intent, route: &Route, own: &Arguments) -> String {
        let session_counts = route.rules().depend_on_session();
        let session = encode(&session_counts.then_some(&intent.session));
        let content = content(&route.tool().qualified, own);
        Digest::of([self.caller.digest().as_ref(), content.as_ref(), &session]).to_string()
    }

    fn joins(&self, intent: &Intent, route: &Route, prior: &StoredCall, now: Timestamp) -> bool {
        let call = || route.call(route.own_arguments(intent), &prior.provided);
        match prior.confirmation.state(now) {
            State::Running => true,
            State::Denied => {
                !intent.is_named && prior.denial.as_ref().is_some_and(|no| !no.is_delivered)
            }
            State::Finished | State::OutcomeUnknown => {
                let is_recent = now < prior.created + self.service.config().confirmation_ttl * 2;
                !intent.is_named && prior.is_owed && prior.rounds > 0 && is_recent
            }
            state => state.is_open() && prior.confirmation.is_for(&call(), &route.binding(self)),
        }
    }

    fn pointer(&self, key: String, call_id: &Arc<str>) -> Pointer {
        let config = self.service.config();
        let expires = Timestamp::now() + config.confirmation_ttl * 2 + config.retention;
        Pointer { key, call_id: call_id.clone(), user: self.caller.user().cloned(), expires }
    }

    /// Fails unless one more call of this size may wait for a person.
    async fn check_room(&self, bytes: u64) -> Result<()> {
        let (store, all) = (self.store(), StoredCall::tagged(self.name(), State::Held.as_str()));
        let fit = |sizes: Vec<u64>, most: u64| {
            let fits = bytes + sizes.iter().sum::<u64>() <= most;
            let what = "MiB of calls waiting for a person";
            if fits { Ok(()) } else { Err(Error::limit((most >> 20) as usize, what)) }
        };
        let own = Selection { user: self.caller.user().map(ToString::to_string), ..all.clone() };
        let sizes = store.sizes(&own, None, MAX_HELD_CALLS).await?;
        if sizes.len() == MAX_HELD_CALLS {
            return Err(Error::limit(MAX_HELD_CALLS, "calls waiting for a person"));
        }
        fit(sizes, MAX_HELD_BYTES)?;
        if bytes > SMALL_CALL_BYTES && own.user.is_some() {
            fit(store.sizes(&all, None, usize::MAX).await?, MAX_WORKSPACE_HELD_BYTES)?;
        }
        Ok(())
    }
}
