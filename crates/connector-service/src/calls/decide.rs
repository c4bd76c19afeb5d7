//! What people do with stored calls: look at them, approve, deny, and answer questions.

use std::{collections::HashMap, time::Duration};

use connector_directory::StoredCaller;
use jiff::Timestamp;
use mcp_proto::{Arguments, text::clean};
use serde_json::{Map, Value};
use write_gate::{Effect, State, WrongState};

use super::{
    Answer, CallContext, CallView, OpenSpan, Pursuit,
    stored::{Denial, StoredCall},
};
use crate::{
    Error, Event, Page, Paging, Result, Right, Workspace,
    error::Conflict,
    error::Forbidden,
    names::quote,
    ports::{Answers, Change, Entry, Outcome, Selection, Transaction},
    records::{Record, Stored},
};

const MAX_REASON_CHARS: usize = 2_000;

impl Workspace {
    /// A stored call. This changes nothing and runs nothing.
    pub async fn get_call(&self, call_id: &str) -> Result<Answer> {
        Ok(self.present(&*self.visible_call(call_id).await?, None).await)
    }

    /// Stored calls without their results, newest first; with `state`, only those in it.
    pub async fn calls(&self, state: Option<State>, paging: &Paging) -> Result<Page<CallView>> {
        self.caller.require(Right::Observe)?;
        let selection = Selection {
            tag: state.map(|state| state.as_str().into()),
            user: self.caller.confined_to().map(ToString::to_string),
            ..StoredCall::all(self.name())
        };
        let page = self.store().page::<StoredCall>(&selection, paging).await?;
        Ok(page.map(|call| self.describe(&call, call.standing(false)).call))
    }

    /// Confirms a held call. It runs when its caller resumes it, repeats it, or is waiting on it.
    pub async fn approve(&self, call_id: &str) -> Result<Answer> {
        self.decide(call_id, Outcome::Approved, |call, now| {
            call.confirmation.approve(now, now + self.service.config().confirmation_ttl)
        })
        .await
    }

    /// Denies a call that has not run. Its caller is told the reason.
    pub async fn deny(&self, call_id: &str, reason: Option<String>) -> Result<Answer> {
        let reason = reason
            .map(|reason| clean(reason.trim(), MAX_REASON_CHARS))
            .filter(|text| !text.is_empty());
        self.decide(call_id, Outcome::Denied, |call, now| {
            call.confirmation.deny(now)?;
            call.deciders.clear();
            call.denial = Some(Denial { reason: reason.clone(), is_delivered: false });
            Ok(())
        })
        .await
    }

    /// Answers a server's questions and runs the next round. A person answers for a write; for a
    /// read, so may its caller. They count only for `round`, or with none for the first, so that
    /// a late retry cannot answer questions that its sender never saw.
    pub async fn answer(
        &self,
        call_id: &str,
        round: Option<u32>,
        responses: Arguments,
        mut context: CallContext,
    ) -> Result<Answer> {
        let call = self.store_answers(call_id, round, &responses).await?;
        let (pursuit, span) = (Pursuit::of(call.id.clone()), self.trace_call(&mut context));
        if call.is_from(&self.caller) {
            return OpenSpan::answered(span, self.pursue(pursuit, Duration::ZERO, &context).await);
        }
        let asker = self.acting_as(call.caller().clone()).await.map_err(|error| match error {
            Error::Unauthenticated(revoked) => Conflict::RequesterRevoked(revoked).into(),
            other => other,
        })?;
        let ran = OpenSpan::answered(span, asker.pursue(pursuit, Duration::ZERO, &context).await)?;
        let mut answer = self.get_call(call_id).await?;
        if ran.call.gate.is_some() {
            (answer.call.gate, answer.call.reason) = (ran.call.gate, ran.call.reason);
        }
        Ok(answer)
    }

    /// Like [`Workspace::answer`], but the next round runs only when the call is resumed.
    pub async fn leave_answers(
        &self,
        call_id: &str,
        round: u32,
        responses: &Arguments,
    ) -> Result<()> {
        self.store_answers(call_id, Some(round), responses).await.map(drop)
    }

    async fn store_answers(
        &self,
        call_id: &str,
        round: Option<u32>,
        responses: &Arguments,
    ) -> Result<Stored<StoredCall>> {
        let store = || async {
            let mut call = self.visible_call(call_id).await?;
            let problem = match round {
                Some(round) if round != call.rounds => Some(Conflict::AlreadyAnswered),
                None if call.rounds > 1 => Some(Conflict::RoundRequired),
                _ => None,
            };
            if let Some(problem) = problem {
                return Err(problem.into());
            }
            let mut transaction = Transaction::default();
            if call.effect() == Effect::Write || !call.is_from(&self.caller) {
                self.sign(&mut call, Outcome::Approved, &mut transaction)?;
            }
            call.confirmation
                .answer(Timestamp::now())
                .map_err(|wrong| cannot("answered", wrong))?;
            call.answers = Some(check_answers(&call, responses)?);
            call.answered = Some(Timestamp::now());
            self.save_call(&mut call, transaction).await?;
            Ok(call)
        };
        self.directory.retrying(store).await
    }

    /// The call with this id, if the caller made it or may look at it.
    pub(super) async fn visible_call(&self, id: &str) -> Result<Stored<StoredCall>> {
        let found = match self.load_call(id).await? {
            None => self.joined_call(id).await?,
            found => found,
        };
        let observes = |call: &StoredCall| {
            self.caller.role().may(Right::Observe)
                && self.caller.confined_to().is_none_or(|user| call.caller().user() == Some(user))
        };
        let call = found.filter(|call| call.is_from(&self.caller) || observes(call));
        self.lapse(call.ok_or_else(|| Error::missing("held call", id))?).await
    }

    async fn decide(
        &self,
        id: &str,
        outcome: Outcome,
        change: impl Fn(&mut StoredCall, Timestamp) -> Result<(), WrongState>,
    ) -> Result<Answer> {
        self.caller.require(Right::Decide)?;
        let approved = outcome == Outcome::Approved;
        let repeated = if approved { State::Approved } else { State::Denied };
        self.directory
            .retrying(|| async {
                let mut call = self.visible_call(id).await?;
                self.check_decider(&call)?;
                if call.state() != repeated {
                    change(&mut call, Timestamp::now())
                        .map_err(|wrong| cannot(outcome.as_str(), wrong))?;
                    let mut transaction = Transaction::default();
                    self.sign(&mut call, outcome, &mut transaction)?;
                    let (call_id, tool, user) =
                        (call.id.clone(), call.tool.clone(), call.caller().user().cloned());
                    let decided_by = self.caller.person().clone();
                    let event = Event::CallDecided { call_id, tool, user, approved, decided_by };
                    self.service.0.announcer.announce(&mut transaction, self.name(), event);
                    self.save_call(&mut call, transaction).await?;
                }
                Ok(self.present(&call, None).await)
            })
            .await
    }

    fn check_decider(&self, call: &StoredCall) -> Result<()> {
        self.caller.require(Right::Decide)?;
        if self.caller.shares_key_with(call.caller()) {
            return Err(Forbidden::DecidingOwnCall.into());
        }
        Ok(())
    }

    /// Puts the caller's name to a decision, on the call and in the ledger.
    fn sign(
        &self,
        call: &mut StoredCall,
        outcome: Outcome,
        transaction: &mut Transaction,
    ) -> Result<()> {
        self.check_decider(call)?;
        call.deciders.push(StoredCaller(self.caller.clone()));
        transaction.changes.push(Change::Record(Entry {
            call_id: Some(call.id.clone()),
            tool: Some(call.tool.clone()),
            class: Some(call.class),
            confirmed_by: (outcome == Outcome::Approved).then(|| self.caller.person().clone()),
            ..self.caller.entry(self.shared_name().clone(), outcome, Timestamp::now())
        }));
        Ok(())
    }
}

fn cannot(action: &'static str, wrong: WrongState) -> Error {
    Conflict::CallState { action, state: wrong.0 }.into()
}

/// Each question needs an answer, and nothing else may ride along.
fn check_answers(call: &StoredCall, responses: &Arguments) -> Result<Answers> {
    let invalid = |problem: String| Error::invalid("inputResponses", problem);
    let questions = call.questions.as_ref().ok_or_else(|| invalid("nothing was asked".into()))?;
    let asked: Map<String, Value> =
        serde_json::from_str(questions.requests.get()).unwrap_or_default();
    if let Some((key, _)) = responses.iter().find(|(key, _)| !asked.contains_key(*key)) {
        return Err(invalid(format!("the server asked nothing under {}", quote(key))));
    }
    let given: HashMap<_, _> = responses.iter().collect();
    for (key, question) in &asked {
        let answer = given
            .get(key.as_str())
            .ok_or_else(|| invalid(format!("{} needs an answer", quote(key))))?;
        let action = &answer.to_value()["action"];
        if question["method"] == mcp_proto::method::ELICIT
            && !matches!(action.as_str(), Some("accept" | "decline" | "cancel"))
        {
            return Err(invalid(format!(
                "{} needs an action: accept, decline or cancel",
                quote(key)
            )));
        }
    }
    Ok(Answers {
        input_responses: responses.clone(),
        request_state: questions.request_state.clone(),
    })
}
