//! Single steps of a confirmation. The simulation puts them together.

use serde_json::json;
use write_gate::{Confirmation, Effect, Event, Rejected, Reply, State, Unrun, Void};

use crate::{at, binding, call};

fn running() -> Confirmation {
    let (write, binding) = (call("a.b", Effect::Write, "{}"), binding("alice", "shop", "old"));
    let mut confirmation = Confirmation::hold(&write, binding.clone(), at(10));
    confirmation.approve(at(0), at(10)).unwrap();
    drop(confirmation.spend(&write, &binding, at(0), at(10)).unwrap());
    confirmation
}

fn after(reply: Reply) -> Confirmation {
    running().step(Event::Reply { attempt: 0, reply }, at(1)).unwrap().0
}

#[test]
fn an_approval_serves_one_call_caller_target_and_credential_until_it_expires() {
    let approved = after(Reply::Unrun { proof: Unrun::NotSent, expires: at(10) });
    let spend = |arguments, [caller, target, credential]: [&str; 3], second| {
        let (call, binding) =
            (call("a.b", Effect::Write, arguments), binding(caller, target, credential));
        approved.clone().spend(&call, &binding, at(second), at(99)).err()
    };
    let same = ["alice", "shop", "old"];
    assert_eq!(spend("{}", same, 9), None);
    assert_eq!(spend("{}", same, 10), Some(Rejected::State(State::Expired)));
    assert_eq!(spend(r#"{"all":true}"#, same, 0), Some(Rejected::Changed));
    for other in [["bob", "shop", "old"], ["alice", "bank", "old"], ["alice", "shop", "new"]] {
        assert_eq!(spend("{}", other, 0), Some(Rejected::Changed));
    }
}

#[test]
fn a_rejected_credential_may_be_replaced() {
    let approved = after(Reply::Unrun { proof: Unrun::Unauthorized, expires: at(10) });
    assert!(approved.is_for(&call("a.b", Effect::Write, "{}"), &binding("alice", "shop", "new")));
}

#[test]
fn a_senders_reply_counts_until_the_loss_of_its_lease_is_stored() {
    let late = || Event::Reply { attempt: 0, reply: Reply::Answered };
    assert_eq!(running().step(late(), at(50)).unwrap().0.stage().state(), State::Finished);
    let (lost, _) = running().step(Event::Tick, at(50)).unwrap();
    assert_eq!(lost.step(late(), at(50)).err(), Some(Rejected::State(State::OutcomeUnknown)));
}

#[test]
fn a_call_that_is_closed_while_its_request_is_open_is_in_doubt() {
    for in_open_request in [true, false] {
        let asking = after(Reply::Asked { in_open_request, expires: at(10) });
        for (event, second) in [(Event::Tick, 10), (Event::Void(Void::Changed), 2)] {
            let (closed, _) = asking.step(event, at(second)).unwrap();
            assert_eq!(closed.is_in_doubt(), in_open_request);
            assert!(!closed.can_be_held_again());
        }
    }
}

#[test]
fn a_read_that_met_a_question_cannot_be_spent_on_a_write() {
    let (write, binding) = (call("a.b", Effect::Write, "{}"), binding("alice", "shop", "0"));
    let mut round = Confirmation::asked_read(&write, binding.clone(), false, at(10));
    round.apply(Event::Answer { by: None }, at(0)).unwrap();
    assert_eq!(round.spend(&write, &binding, at(0), at(10)).unwrap_err(), Rejected::Changed);
}

#[test]
fn a_confirmation_that_the_first_release_stored_still_works() {
    let (write, binding) = (call("a.b", Effect::Write, "{}"), binding("alice", "shop", "old"));
    let stored = |state: &str| {
        let call = &json!(running())["call"];
        let json = json!({ "call": call, "binding": binding, "credentialRejected": false, "state": state, "until": at(10) });
        serde_json::from_value::<Confirmation>(json).unwrap()
    };
    for state in [
        "held",
        "running",
        "awaitingInput",
        "finished",
        "outcomeUnknown",
        "denied",
        "expired",
        "voided",
    ] {
        assert_eq!(stored(state).stage().state().as_str(), state);
    }
    assert!(stored("approved").spend(&write, &binding, at(0), at(10)).is_ok());
}
