//! A call as it is stored: one that was held, or that met a question.

use std::sync::Arc;

use bytes::Bytes;
use connector_directory::StoredCaller;
use jiff::Timestamp;
use mcp_proto::{Arguments, Digest, ToolResult, text::clean};
use serde::{Deserialize, Serialize};
use write_gate::{Confirmation, Effect, Session, State};

use super::{
    Earlier, Intent, Status,
    answer::Ending,
    prepare::{GatedRoute, Route},
    send::Questions,
};
use crate::{
    Caller, Class, Error, Result, Workspace,
    error::Conflict,
    names::split_tool,
    ports::{Answers, Change, Entry, Index, Transaction},
    records::{Record, Stored},
};

const MAX_SHOWN_DESCRIPTION: usize = 2_000;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StoredCall {
    pub(super) id: Arc<str>,
    pub(super) created: Timestamp,
    /// When it may be deleted, once it is closed.
    keep_until: Timestamp,
    pub(super) caller: StoredCaller,
    pub(super) session: Session,
    /// Qualified.
    pub(super) tool: Arc<str>,
    pub(super) description: String,
    pub(super) class: Class,
    pub(super) has_output_schema: bool,
    /// Whether it goes with a user's own credential, and so a catalogue of its own.
    pub(super) is_personal: bool,
    /// The request as it was first made.
    asked: Digest,
    pub(super) own: Arguments,
    pub(super) provided: Arguments,
    pub(super) confirmation: Confirmation,
    /// Those whose approval or answers it rests on, or who denied it.
    pub(super) deciders: Vec<StoredCaller>,
    pub(super) denial: Option<Denial>,
    pub(super) earlier: Option<Earlier>,
    /// Whether its credit has been taken, and whether the ledger shows that yet.
    pub(super) is_paid: bool,
    pub(super) is_billed: bool,
    /// Whether its caller can come for the result only by an identical call, and has not yet.
    pub(super) is_owed: bool,
    /// Names the latest send.
    pub(super) send: Option<String>,
    pub(super) rounds: u32,
    pub(super) questions: Option<Questions>,
    pub(super) answers: Option<Answers>,
    /// When the latest answers were given.
    pub(super) answered: Option<Timestamp>,
    pub(super) ended: Option<Ended>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Denial {
    pub(super) reason: Option<String>,
    /// Until the agent has heard of it, an identical call gets the denial and asks no one again.
    pub(super) is_delivered: bool,
}

/// The part of an [`Ending`] that a repeat is answered from.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Ended {
    status: Status,
    reason: Option<String>,
    sign_in_url: Option<String>,
    result: Option<String>,
}

impl From<&Ending> for Ended {
    fn from(ending: &Ending) -> Self {
        Self {
            status: ending.status,
            reason: ending.reason.clone(),
            sign_in_url: ending.sign_in_url.clone(),
            result: ending
                .result
                .as_ref()
                .map(|result| String::from_utf8_lossy(result.json()).into()),
        }
    }
}

impl Ended {
    /// Anyone who may not see the result learns only the status.
    pub(super) fn ending(&self, with_result: bool) -> Ending {
        if !with_result {
            return Ending::new(self.status, None);
        }
        Ending {
            sign_in_url: self.sign_in_url.clone(),
            result: self.result.clone().and_then(|json| ToolResult::parse(Bytes::from(json)).ok()),
            ..Ending::new(self.status, self.reason.clone())
        }
    }
}

impl Record for StoredCall {
    const KIND: &'static str = "call";
    const CAN_BE_LARGE: bool = true;

    fn key(&self) -> String {
        self.id.to_string()
    }

    fn index(&self) -> Index {
        let due = self.confirmation.deadline();
        Index {
            created: self.created,
            tag: Some(self.state().as_str().into()),
            user: self.caller().user().map(ToString::to_string),
            expires: due.is_none().then_some(self.keep_until),
            due,
        }
    }
}

impl StoredCall {
    pub(super) fn new(
        workspace: &Workspace,
        intent: &Intent,
        route: &Route,
        provided: Arguments,
        confirmation: Confirmation,
    ) -> Self {
        let (tool, config) = (route.tool(), workspace.service.config());
        Self {
            id: intent.call_id.clone(),
            created: intent.began,
            keep_until: intent.began + config.confirmation_ttl * 2 + config.retention,
            caller: StoredCaller(workspace.caller.clone()),
            session: Session::clone(&intent.session),
            tool: tool.qualified.clone(),
            description: clean(&tool.description(), MAX_SHOWN_DESCRIPTION),
            class: tool.class,
            has_output_schema: tool.has_output_schema(),
            is_personal: route.is_personal(),
            asked: content(&intent.tool, &intent.arguments),
            own: route.own_arguments(intent),
            provided,
            confirmation,
            deciders: Vec::new(),
            denial: None,
            earlier: None,
            is_paid: false,
            is_billed: false,
            is_owed: intent.context.repeats_without_id,
            send: None,
            rounds: 0,
            questions: None,
            answers: None,
            answered: None,
            ended: None,
        }
    }

    pub(super) fn caller(&self) -> &Caller {
        &self.caller.0
    }

    pub(super) fn state(&self) -> State {
        self.confirmation.recorded_state()
    }

    pub(super) fn effect(&self) -> Effect {
        connector_registry::effect_of(self.class)
    }

    /// The connector's name and the tool's alias.
    pub(super) fn names(&self) -> (&str, &str) {
        split_tool(&self.tool).unwrap_or_default()
    }

    pub(super) fn is_from(&self, caller: &Caller) -> bool {
        self.confirmation.binding().caller == caller.digest()
    }

    /// The replica on which its request is still open, if it is.
    pub(super) fn open_on(&self) -> Option<&str> {
        self.questions.as_ref()?.open_on.as_deref()
    }

    /// Fails unless `intent` asks for this very call again.
    pub(super) fn check_repeat(&self, caller: &Caller, intent: &Intent) -> Result<()> {
        let asked = content(&intent.tool, &intent.arguments);
        let same = asked == self.asked || asked == content(&self.tool, &self.own);
        if same && self.is_from(caller) { Ok(()) } else { Err(Self::conflict(&intent.call_id)) }
    }

    pub(super) fn conflict(id: &str) -> Error {
        Conflict::CallIdTaken { id: id.into() }.into()
    }

    /// Whether it lapsed without ever running, so that a repeat may ask a person afresh.
    pub(super) fn can_be_held_again(&self, now: Timestamp) -> bool {
        !self.is_paid && matches!(self.confirmation.state(now), State::Expired | State::Voided)
    }

    /// An ending of this call, with its tool filled in.
    pub(super) fn named(&self, ending: Ending) -> Ending {
        Ending {
            tool: Some((self.tool.clone(), self.class)),
            has_output_schema: self.has_output_schema,
            ..ending
        }
    }
}

pub(super) fn content(tool: &str, arguments: &Arguments) -> Digest {
    Digest::of([tool.as_bytes(), arguments.digest().as_ref()])
}

impl Workspace {
    pub(super) async fn load_call(&self, id: &str) -> Result<Option<Stored<StoredCall>>> {
        self.store().load(self.name(), id).await
    }

    /// Stores a change to a call, and wakes those who wait for one.
    pub(super) async fn save_call(
        &self,
        call: &mut Stored<StoredCall>,
        with: Transaction,
    ) -> Result<()> {
        self.store().save_with(self.name(), call, with).await?;
        self.call_changed(&call.id);
        Ok(())
    }

    /// The ledger's record of a stored call's ending, in the name of its caller.
    pub(super) fn call_entry(&self, call: &StoredCall, began: Timestamp, ending: &Ending) -> Entry {
        let approver = call.deciders.first().filter(|_| call.denial.is_none());
        Entry {
            caller: call.caller().label().clone(),
            user: call.caller().user().cloned(),
            class: Some(call.class),
            confirmed_by: approver.map(|approver| approver.0.person().clone()),
            ..self.entry(&call.id, &call.tool, began, ending)
        }
    }

    /// Records the end of a round, with the call's credit if the ledger does not have it yet.
    pub(super) fn bill(&self, call: &mut StoredCall, began: Timestamp, ending: &Ending) -> Change {
        let credits = (call.is_paid && !call.is_billed).into();
        call.is_billed = call.is_paid;
        Change::Record(Entry { credits, ..self.call_entry(call, began, ending) })
    }
}
