//! What a caller gets back.

use std::sync::Arc;

use jiff::Timestamp;
use mcp_proto::{RawBuf, ToolResult, text::clean};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, value::RawValue};
use write_gate::{Gate, Refusal};

use super::{ConfirmationView, FilePart, Intent, OutputPart, output::Output};
use crate::{Class, Result, Status, Workspace, ports::Entry};

const MAX_TOOL_CHARS: usize = 128;
const MAX_DETAIL_CHARS: usize = 300;

/// A call. Whatever came from its server is data, and not to be trusted.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CallView {
    /// Its id.
    pub call_id: Arc<str>,
    /// How it stands.
    pub status: Status,
    /// Its tool.
    pub tool: Arc<str>,
    /// The tool's class.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<Class>,
    /// The gate that refused it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<Gate>,
    /// Why it did not complete.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Whether a person's confirmation is all that is missing.
    pub requires_confirmation: bool,
    /// The schema that the arguments did not fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Value>")]
    pub input_schema: Option<Box<RawValue>>,
    /// Where the user signs in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sign_in_url: Option<String>,
    /// The server's questions, each under the key that its answer must have.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Value>")]
    pub input_requests: Option<Box<RawValue>>,
    /// Numbers those questions. Sent back with the answers, it keeps them from a later round.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub round: Option<u32>,
    /// What a person is asked, if the call is or was held.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confirmation: Option<Box<ConfirmationView>>,
    /// The result, shaped for a model.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Value>")]
    pub output: Option<RawBuf>,
    /// The result's images, audio and resources.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(default)]
    pub files: Vec<FilePart>,
    /// Reads the rest of an `output` that was cut short.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_handle: Option<String>,
    /// The server's own result, on request.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Value>")]
    pub result: Option<RawBuf>,
}

/// A call with its result still as the server sent it.
#[derive(Debug, Clone)]
pub struct Answer {
    /// The call, with nothing drawn from its result yet.
    pub call: CallView,
    /// The result.
    pub result: Option<ToolResult>,
    /// The start of the output, if the connector's cap cut it short. An agent gets this instead.
    pub capped: Option<OutputPart>,
    /// Whether the tool declares an output schema.
    pub has_output_schema: bool,
    /// How many times its server has asked questions.
    pub rounds: u32,
}

impl Answer {
    /// The call with its result shaped into `output` and `files`.
    pub fn shaped(self, include_result: bool) -> CallView {
        let Self { mut call, result, capped, has_output_schema, .. } = self;
        let Some(result) = result else { return call };
        let output = Output::of(&result, has_output_schema);
        if result.is_error() && call.reason.is_none() {
            call.reason =
                Some(capped.as_ref().map_or_else(|| output.error_text(), |part| part.text.clone()));
        }
        (call.output, call.output_handle) = match capped {
            Some(part) => (Some(RawBuf::string(&part.text)), part.next_handle),
            None => (Some(output.value), None),
        };
        call.files = output.files;
        call.result = include_result.then(|| RawBuf::from(&result));
        call
    }
}

/// How one attempt at a call ended.
#[derive(Debug)]
pub(super) struct Ending {
    pub(super) status: Status,
    pub(super) gate: Option<Gate>,
    pub(super) reason: Option<String>,
    /// Whether the reason is sure to quote neither arguments nor results, so the ledger may keep it.
    pub(super) reason_is_ours: bool,
    pub(super) requires_confirmation: bool,
    pub(super) input_schema: Option<Box<RawValue>>,
    pub(super) sign_in_url: Option<String>,
    /// Whether the call starts again with a new token, so that this attempt is not recorded.
    pub(super) is_retried: bool,
    pub(super) result: Option<ToolResult>,
    /// The qualified name and class, once the tool is known.
    pub(super) tool: Option<(Arc<str>, Class)>,
    pub(super) has_output_schema: bool,
}

impl Ending {
    pub(super) fn new(status: Status, reason: Option<String>) -> Self {
        Self {
            status,
            gate: None,
            reason,
            reason_is_ours: false,
            requires_confirmation: false,
            input_schema: None,
            sign_in_url: None,
            is_retried: false,
            result: None,
            tool: None,
            has_output_schema: false,
        }
    }

    pub(super) fn because(status: Status, reason: impl Into<String>) -> Self {
        Self { reason_is_ours: true, ..Self::new(status, Some(reason.into())) }
    }

    pub(super) fn of_tool(self, tool: &connector_registry::LiveTool) -> Self {
        let has_output_schema = tool.has_output_schema();
        Self { tool: Some((tool.qualified.clone(), tool.class)), has_output_schema, ..self }
    }

    /// `asked` stands for the tool if none was found.
    fn tool_name(&self, asked: &str) -> Arc<str> {
        self.tool
            .as_ref()
            .map_or_else(|| clean(asked, MAX_TOOL_CHARS).into(), |(name, _)| name.clone())
    }

    pub(super) fn into_answer(self, call_id: Arc<str>, asked: &str) -> Answer {
        let call = CallView {
            call_id,
            status: self.status,
            tool: self.tool_name(asked),
            class: self.tool.map(|(_, class)| class),
            gate: self.gate,
            reason: self.reason,
            requires_confirmation: self.requires_confirmation,
            input_schema: self.input_schema,
            sign_in_url: self.sign_in_url,
            input_requests: None,
            round: None,
            confirmation: None,
            output: None,
            files: Vec::new(),
            output_handle: None,
            result: None,
        };
        Answer {
            call,
            result: self.result,
            capped: None,
            rounds: 0,
            has_output_schema: self.has_output_schema,
        }
    }
}

impl From<Refusal> for Ending {
    fn from(refusal: Refusal) -> Self {
        Self {
            gate: Some(refusal.gate()),
            requires_confirmation: refusal.requires_confirmation(),
            ..Self::new(Status::Refused, Some(refusal.reason().into()))
        }
    }
}

impl Workspace {
    /// The ledger's record of an ending, with no credits yet.
    pub(super) fn entry(
        &self,
        call_id: &Arc<str>,
        asked: &str,
        began: Timestamp,
        ending: &Ending,
    ) -> Entry {
        let detail = ending.reason.as_ref().filter(|_| ending.reason_is_ours);
        Entry {
            call_id: Some(call_id.clone()),
            tool: Some(ending.tool_name(asked)),
            class: ending.tool.as_ref().map(|(_, class)| *class),
            gate: ending.gate,
            duration_micros: Timestamp::now()
                .duration_since(began)
                .as_micros()
                .try_into()
                .unwrap_or(0),
            detail: detail.map(|reason| clean(reason, MAX_DETAIL_CHARS)),
            ..self.caller.entry(self.shared_name().clone(), ending.status.into(), began)
        }
    }

    /// Records and answers a call that cost nothing.
    pub(super) async fn answer_free(&self, intent: &Intent, ending: Ending) -> Result<Answer> {
        let entry = self.entry(&intent.call_id, &intent.tool, intent.began, &ending);
        self.store().append(entry, None).await?;
        Ok(ending.into_answer(intent.call_id.clone(), &intent.tool))
    }
}
