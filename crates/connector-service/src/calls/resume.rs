//! Coming back to a stored call: waiting for it, gating it again, or repeating its answer.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::time::Instant;
use write_gate::{Effect, State};

use super::{
    Answer, CallContext, Intent, OpenSpan, prepare::GatedRoute, prepare::Halt,
    request::checked_wait, send::lost, stored::StoredCall,
};
use crate::{
    Error, Result, Right, Workspace,
    error::Forbidden,
    limits::LEASE,
    ports::{Entry, Outcome, Transaction, Version},
    records::Stored,
};

/// A stored call that its caller is after.
pub(super) struct Pursuit {
    id: Arc<str>,
    /// The version of the settings under which it last passed every gate but the confirmation.
    gated_at: Option<Version>,
    /// Whether the ledger already says that this request found it held.
    is_recorded: bool,
}

impl Pursuit {
    pub(super) fn of(id: Arc<str>) -> Self {
        Self { id, gated_at: None, is_recorded: false }
    }

    pub(super) fn just_held(id: Arc<str>, version: Version) -> Self {
        Self { id, gated_at: Some(version), is_recorded: true }
    }
}

enum Step {
    Answered(Box<Answer>),
    /// It passes every gate, under this version of the settings, and still needs a person.
    StillHeld(Version),
    /// It is with the server, or about to be.
    Busy,
    /// It needs a person's answers.
    Asking,
}

impl Workspace {
    /// Runs one of the caller's own calls if it has been approved, or says how it stands.
    pub async fn resume(
        &self,
        call_id: &str,
        wait_seconds: u32,
        mut context: CallContext,
    ) -> Result<Answer> {
        self.caller.require(Right::Call)?;
        let mut call = self.visible_call(call_id).await?;
        if call.can_be_held_again(Timestamp::now()) {
            call = self.joined_call(call_id).await?.unwrap_or(call);
        }
        if !call.is_from(&self.caller) {
            return Err(Forbidden::ResumingAnothersCall.into());
        }
        let (wait, span) = (checked_wait(wait_seconds)?, self.trace_call(&mut context));
        OpenSpan::answered(span, self.pursue(Pursuit::of(call.id.clone()), wait, &context).await)
    }

    pub(super) async fn pursue(
        &self,
        mut pursuit: Pursuit,
        wait: Duration,
        context: &CallContext,
    ) -> Result<Answer> {
        let (began, deadline) = (Timestamp::now(), Instant::now() + wait);
        loop {
            let activity = self.activity_of(&pursuit.id);
            let patient =
                Instant::now() < deadline && !self.service.0.tasks.stopping().is_cancelled();
            let step =
                || async { self.refreshed().await?.step(&pursuit, patient, began, context).await };
            match self.directory.retrying(step).await? {
                Step::Answered(answer) => {
                    if context.repeats_without_id && answer.rounds > 0 {
                        self.directory.retrying(|| self.note_delivery(&answer)).await?;
                    }
                    return Ok(*answer);
                }
                Step::StillHeld(version) => pursuit.gated_at = Some(version),
                Step::Busy | Step::Asking => {}
            }
            activity.await;
        }
    }

    /// Once its caller has the end of a call, an identical call is a new one.
    async fn note_delivery(&self, answer: &Answer) -> Result<()> {
        if answer.call.confirmation.as_ref().is_some_and(|held| !held.state.is_open())
            && let Some(mut call) = self.load_call(&answer.call.call_id).await?
            && call.is_owed
        {
            call.is_owed = false;
            self.save_call(&mut call, Transaction::default()).await?;
        }
        Ok(())
    }

    async fn step(
        &self,
        pursuit: &Pursuit,
        patient: bool,
        began: Timestamp,
        context: &CallContext,
    ) -> Result<Step> {
        let mut call = self.settled_call(&pursuit.id).await?;
        let is_elsewhere =
            call.open_on().is_some_and(|replica| replica != &*self.service.0.replica);
        let is_gated =
            call.state() == State::Held && pursuit.gated_at == Some(self.snapshot.version);
        match call.state() {
            State::Running => return Ok(Step::Busy),
            State::Approved if is_elsewhere => {
                let now = Timestamp::now();
                if now < call.answered.unwrap_or(began) + LEASE {
                    return Ok(Step::Busy);
                }
                // A replica that is alive sends the answers within a second.
                let ending = lost(call.effect(), "the request that asked is no longer open");
                call.confirmation.void(now).map_err(|_| Error::Stale)?;
                call.ended = Some((&ending).into());
                self.save_call(&mut call, Transaction::default()).await?;
            }
            State::AwaitingInput if patient && call.effect() == Effect::Write => {
                return Ok(Step::Asking);
            }
            State::Held | State::Approved if !is_gated => {
                if let Some(answer) = self.gate_again(&mut call, context).await? {
                    return Ok(Step::Answered(Box::new(answer)));
                }
            }
            _ => {}
        }
        let answer = match call.state() {
            State::Held if patient => return Ok(Step::StillHeld(self.snapshot.version)),
            State::Held if pursuit.is_recorded => self.present(&call, None).await,
            _ => self.repeat_answer(call, began).await?,
        };
        Ok(Step::Answered(Box::new(answer)))
    }

    /// Takes a held or approved call through the whole gate, and runs it if it can. With no
    /// answer, the call is left held or voided.
    async fn gate_again(
        &self,
        call: &mut Stored<StoredCall>,
        context: &CallContext,
    ) -> Result<Option<Answer>> {
        let now = Timestamp::now();
        let intent = Intent {
            call_id: call.id.clone(),
            is_named: true,
            tool: call.tool.to_string(),
            arguments: call.own.clone(),
            session: self.caller.session(call.session.id.clone()),
            wait: Duration::ZERO,
            context: context.clone(),
            began: now,
        };
        let prepared = match self.prepare(&intent, Some(call)).await {
            Ok(prepared) => prepared,
            Err(Halt::Ended(ending)) => return self.stop_short(call, *ending, now).await.map(Some),
            Err(Halt::Error(error)) => return Err(error),
        };
        let is_bound =
            call.confirmation.is_for(prepared.cleared.call(), &prepared.route.binding(self));
        let standings = self.standings(call).await?;
        let changed = match standings {
            _ if !is_bound => call.confirmation.void(now),
            _ if call.state() == State::Held => return Ok(None),
            Some(requires) => {
                let (workspace, call) = (self.clone(), call.clone());
                // A task of its own, so that a caller who hangs up does not stop the settling.
                let running =
                    async move { workspace.run(call, prepared, requires, intent.context).await };
                return self.service.0.tasks.spawn(running).await?.map(Some);
            }
            None => {
                call.deciders.clear();
                call.confirmation.withdraw_approval(now)
            }
        };
        // Time ran out since it was read.
        changed.map_err(|_| Error::Stale)?;
        // On settings that are a moment old, a good approval could look void.
        let requires = vec![(self.name().into(), self.snapshot.version)];
        self.save_call(call, Transaction { requires, ..Transaction::default() }).await?;
        Ok(None)
    }

    /// The versions at which the settings, the caller's key and every approver's rights hold.
    async fn standings(&self, call: &StoredCall) -> Result<Option<Vec<(String, Version)>>> {
        let mut requires = vec![(self.name().to_owned(), self.snapshot.version)];
        for caller in call.deciders.iter().map(|decider| &decider.0).chain([&self.caller]) {
            let Some((scope, version)) = self.standing(caller).await? else {
                return Ok(None);
            };
            requires.push((scope, version));
        }
        requires.sort_unstable();
        requires.dedup();
        Ok(Some(requires))
    }

    /// Answers a stored call that was not sent this time. It stays as it was.
    pub(super) async fn stop_short(
        &self,
        call: &StoredCall,
        ending: super::answer::Ending,
        began: Timestamp,
    ) -> Result<Answer> {
        self.store().append(self.call_entry(call, began, &ending), None).await?;
        Ok(self.present(call, Some(ending)).await)
    }

    async fn repeat_answer(
        &self,
        mut call: Stored<StoredCall>,
        began: Timestamp,
    ) -> Result<Answer> {
        if let Some(denial) = call.denial.as_mut().filter(|denial| !denial.is_delivered) {
            denial.is_delivered = true;
            self.save_call(&mut call, Transaction::default()).await?;
        }
        let ending = call.standing(true);
        let entry = self.call_entry(&call, began, &ending);
        let outcome =
            if entry.outcome == Outcome::Refused { entry.outcome } else { Outcome::Replayed };
        self.store().append(Entry { outcome, ..entry }, None).await?;
        Ok(self.present(&call, Some(ending)).await)
    }

    /// If a call's request is open on this replica, sends its answers from here when they come,
    /// whichever replica takes them.
    pub(super) fn keep_open(&self, call: &StoredCall, link: Arc<connector_registry::Session>) {
        if call.open_on().is_none() {
            return;
        }
        let (workspace, id, round) = (self.clone(), call.id.clone(), call.rounds);
        self.service.0.tasks.spawn_until_stopped(async move {
            let _session = link;
            loop {
                let activity = workspace.activity_of(&id);
                match workspace.load_call(&id).await {
                    Ok(Some(call)) if call.rounds != round => return,
                    Ok(Some(call)) if call.state() == State::Approved => {
                        let _ = workspace.send_answers(call).await;
                        return;
                    }
                    Ok(Some(call)) if call.state() == State::AwaitingInput => activity.await,
                    Ok(_) => return,
                    Err(_) => activity.await,
                }
            }
        });
    }

    /// Boxed because running a round can lead back here.
    fn send_answers(
        &self,
        call: Stored<StoredCall>,
    ) -> futures_util::future::BoxFuture<'_, Result<()>> {
        let round = call.rounds;
        Box::pin(async move {
            let step = || async {
                let mut call = self.settled_call(&call.id).await?;
                if call.state() == State::Approved && call.rounds == round {
                    self.refreshed().await?.gate_again(&mut call, &CallContext::default()).await?;
                }
                Ok(())
            };
            self.directory.retrying(step).await
        })
    }
}
