//! Running a confirmed call at most once: spend, send, settle.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{Instant, sleep};
use write_gate::{Effect, State};

use super::{
    Answer, CallContext, Status,
    answer::Ending,
    prepare::{GatedRoute, Prepared, Route},
    send::{Fate, take_seat},
    stored::StoredCall,
};
use crate::{
    Error, Result, Workspace,
    credits::Credit,
    error::Conflict,
    limits::{LEASE, MAX_ROUNDS},
    names::random_id,
    ports::{Change, Charge, LeaseChange, Sent, StoreError, Transaction, Version},
    records::Stored,
};

/// How long a result is kept in memory for a store that is down.
const SETTLING_TIME: Duration = Duration::from_secs(60);
const SETTLING_PAUSE: Duration = Duration::from_millis(250);

/// One send and what came of it.
struct Round {
    send: String,
    began: Timestamp,
    /// What it was charged to, if it was the round that paid.
    charge: Option<Charge>,
    fate: Fate,
    ending: Ending,
}

impl Workspace {
    /// `requires` has the versions of the settings that `prepared` and the approval rest on.
    pub(super) async fn run(
        &self,
        mut call: Stored<StoredCall>,
        prepared: Prepared,
        requires: Vec<(String, Version)>,
        context: CallContext,
    ) -> Result<Answer> {
        let Prepared { route, cleared, credit, envelope, .. } = prepared;
        let began = Timestamp::now();
        let seat = match take_seat(&route) {
            Ok(seat) => seat,
            Err(ending) => return self.stop_short(&call, *ending, began).await,
        };
        let spent =
            call.confirmation.spend(cleared.call(), &route.binding(self), began, began + LEASE);
        // Either fails only if time ran out since the call was read.
        let permit =
            cleared.permit(Some(spent.map_err(|_| Error::Stale)?)).map_err(|_| Error::Stale)?;

        let send = random_id("");
        (call.send, call.is_paid) = (Some(send.clone()), true);
        let mut transaction = Transaction { requires, ..Transaction::default() };
        route.require_credential(&mut transaction);
        transaction.changes.extend(
            credit.iter().map(|credit| Change::Lease(credit.charge.clone(), LeaseChange::Spend)),
        );
        if !call.deciders.is_empty() {
            self.remember_approval(&mut transaction, &route, &call.session);
        }
        let saved = self.save_call(&mut call, transaction).await;
        // After any failure but a conflict, the store may have taken the credit.
        let charge =
            credit.filter(|_| !saved.as_ref().is_err_and(Error::is_stale)).map(Credit::post);
        saved?;

        let renew = |stored: &mut StoredCall, until| {
            stored.is_sent_by(&send) && stored.confirmation.renew(until).is_ok()
        };
        let renewing = async {
            self.store().keep_leased(self.clock(), self.name(), &call.id, renew).await;
            std::future::pending().await
        };
        let may_have_arrived = Sent::default();
        let (fate, ending) = tokio::select! {
            sent = self.send((permit, seat), &may_have_arrived, &route, &envelope, call.answers.as_ref(), &context) => sent,
            never = renewing => never,
        };
        let mut round = Round { send, began, charge, fate, ending };
        if matches!(round.fate, Fate::Asked(..)) && call.rounds >= MAX_ROUNDS {
            let reason = format!("the server asked questions more than {MAX_ROUNDS} times");
            (round.fate, round.ending) =
                (Fate::Answered, call.named(Ending::because(Status::Failed, reason)));
        }
        let settled = self.settle_patiently(&call.id, &route, &round).await;
        if let Err(Error::NotFound(_)) = settled {
            self.settle_erased(call.value, &round).await?;
        }
        let (call, settled) = settled?;
        if settled && round.ending.is_retried && call.state() == State::Approved {
            return Err(Error::Stale);
        }
        if let (Fate::Asked(_, link), true) = (round.fate, settled) {
            self.keep_open(&call, link);
            return Ok(self.present(&call, None).await);
        }
        Ok(self.present(&call, settled.then_some(round.ending)).await)
    }

    /// A call that was deleted with its user or workspace while it ran is still billed, namelessly.
    async fn settle_erased(&self, mut call: StoredCall, round: &Round) -> Result<()> {
        let mut transaction = Transaction::default();
        if let (Fate::Unrun(_), Some(charge)) = (&round.fate, &round.charge) {
            transaction.changes.push(Change::Lease(charge.clone(), LeaseChange::Refund));
            call.is_paid = false;
        }
        let mut billed = self.bill(&mut call, round.began, &round.ending);
        if let Change::Record(entry) = &mut billed {
            (entry.user, entry.confirmed_by) = (None, None);
        }
        transaction.changes.push(billed);
        Ok(self.store().commit(transaction).await.map(drop)?)
    }

    /// Never ends in a lost race, which would have the call tried again.
    async fn settle_patiently(
        &self,
        id: &str,
        route: &Route,
        round: &Round,
    ) -> Result<(StoredCall, bool)> {
        let deadline = Instant::now() + SETTLING_TIME;
        loop {
            match self.settle(id, route, round).await {
                Err(error) if error.is_internal() && Instant::now() >= deadline => {
                    return Err(StoreError::Unavailable(format!(
                        "the call's outcome was not stored: {error}"
                    ))
                    .into());
                }
                Err(error) if error.is_stale() => {}
                Err(Error::Store(_)) => sleep(SETTLING_PAUSE).await,
                done => return done,
            }
        }
    }

    /// Stores how a round ended. Says false if the call had been given up for lost meanwhile.
    async fn settle(&self, id: &str, route: &Route, round: &Round) -> Result<(StoredCall, bool)> {
        let mut call = self.load_call(id).await?.ok_or_else(|| Error::missing("call", id))?;
        if !call.is_sent_by(&round.send) || call.state() != State::Running {
            // An earlier try may have committed without saying so.
            let is_ours = call.is_sent_by(&round.send) && call.state() != State::OutcomeUnknown;
            return Ok((call.value, is_ours));
        }
        let mut transaction = Transaction::default();
        let settled = match &round.fate {
            Fate::Answered | Fate::Lost => {
                (call.ended, call.questions) = (Some((&round.ending).into()), None);
                let is_unknown = round.ending.status == Status::OutcomeUnknown;
                if is_unknown { call.confirmation.lose() } else { call.confirmation.finish() }
            }
            Fate::Asked(questions, _) => {
                call.rounds += 1;
                (call.questions, call.answers) = (Some((**questions).clone()), None);
                if call.effect() == Effect::Write {
                    self.announce_held(&mut transaction, &call);
                }
                call.confirmation.await_input(self.answer_by(route, questions))
            }
            Fate::Unrun(proof) => {
                if let Some(charge) = &round.charge {
                    transaction.changes.push(Change::Lease(charge.clone(), LeaseChange::Refund));
                    call.is_paid = false;
                }
                call.confirmation
                    .give_back(*proof, Timestamp::now() + self.service.config().confirmation_ttl)
            }
        };
        settled.map_err(|wrong| Conflict::CallState { action: "settled", state: wrong.0 })?;
        if !(round.ending.is_retried && call.state() == State::Approved) {
            transaction.changes.push(self.bill(&mut call, round.began, &round.ending));
        }
        self.save_call(&mut call, transaction).await?;
        Ok((call.value, true))
    }
}

impl StoredCall {
    fn is_sent_by(&self, send: &str) -> bool {
        self.send.as_deref() == Some(send)
    }
}
