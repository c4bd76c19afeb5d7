//! What became of a call.

use connector_service::{CallState, CallView, ConfirmationView, Status};
use maud::{Markup, html};
use mcp_proto::Json;

use super::card::deciding;
use crate::{
    icons::Icon,
    text::{Text, count, sentence, value},
    widgets::Tone,
};

/// A longer result is shown as plain text, cut to this length.
const MAX_RESULT_BYTES: usize = 100_000;

pub(super) fn standing(call: &CallView, state: CallState) -> (Tone, &'static str) {
    match (state, call.status) {
        (CallState::Held, _) => (Tone::Wary, "Waiting"),
        (CallState::AwaitingInput, _) => (Tone::Wary, "Needs an answer"),
        (CallState::Approved, _) => (Tone::Busy, "Approved"),
        (CallState::Running, _) => (Tone::Busy, "Running"),
        (_, Status::OutcomeUnknown) | (CallState::OutcomeUnknown, _) => {
            (Tone::Bad, "Outcome unknown")
        }
        (CallState::Finished, Status::Completed) => (Tone::Good, "Completed"),
        (CallState::Finished, _) => (Tone::Bad, "Failed"),
        (CallState::Denied, _) => (Tone::Neutral, "Denied"),
        (CallState::Expired, _) => (Tone::Neutral, "Expired"),
        (CallState::Voided, _) => (Tone::Neutral, "Voided"),
    }
}

pub(super) fn footer(call: &CallView, asked: &ConfirmationView) -> Markup {
    let (tone, label) = standing(call, asked.state);
    let icon = match tone {
        Tone::Good => Icon::Check,
        Tone::Busy => Icon::Clock,
        Tone::Neutral => Icon::Cross,
        Tone::Bad | Tone::Wary => Icon::Warning,
    };
    let verb = if asked.state == CallState::Denied { "Denied" } else { "Approved" };
    html! {
        footer.outcome role="status" {
            span.emblem.(tone) { (icon) }
            div.grow {
                strong { (label) }
                p.muted.theirs {
                    @if let Some(person) = &asked.decided_by { (verb) " by " bdi { (Text(person)) } ". " }
                    @match (asked.state, &call.reason) {
                        (CallState::Approved, _) => "It runs when the agent comes back for it.",
                        (_, Some(reason)) => (sentence(&reason[..reason.floor_char_boundary(MAX_RESULT_BYTES)])),
                        (_, None) => {},
                    }
                }
            }
            @if asked.state == CallState::Approved {
                form method="post" { (deciding(call, "deny")) button { "Take it back" } }
            }
        }
    }
}

/// The server's answer, if this member may see it.
pub(super) fn result(call: &CallView) -> Markup {
    let output = call.output.as_ref().filter(|_| call.status == Status::Completed);
    let Some(output) = output.map(|output| output.raw().get()) else { return html! {} };
    let shown = &output[..output.floor_char_boundary(MAX_RESULT_BYTES)];
    html! {
        section {
            h2 { "What the server answered" }
            div.card.padded.result {
                @match Json::parse(shown) {
                    Ok(json) if shown == output => (value(&json)),
                    _ => span.literal { (Text(shown)) },
                }
            }
            @if shown != output { p.muted { "And " (count(output.len() - shown.len(), "more byte")) "." } }
            @if !call.files.is_empty() { p.muted { "With " (count(call.files.len(), "file")) "." } }
        }
    }
}
