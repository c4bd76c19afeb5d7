//! A confirmation under any sequence of events, beside a model that counts approvals and sends.

use proptest::{prelude::*, sample::select};
use write_gate::{Confirmation, Effect, State, Unrun, Unspendable};

use crate::{at, binding, call, seeded};

const TTL: i64 = 10;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Changed {
    Nothing,
    Arguments,
    Caller,
    Target,
    Credential,
}

#[derive(Debug, Clone, Copy)]
enum Event {
    Wait(i64),
    Lapse,
    Approve,
    Withdraw,
    Deny,
    Void,
    Spend(Changed),
    Renew,
    Finish,
    Lose,
    GiveBack(Unrun),
    AwaitInput,
    Answer,
}

fn event() -> impl Strategy<Value = Event> {
    use {Changed::*, Event::*};
    prop_oneof![
        4 => (0..6i64).prop_map(Wait),
        12 => select(&[Approve, Spend(Nothing)]),
        4 => select(&[Arguments, Caller, Target, Credential]).prop_map(Spend),
        12 => select(&[Lapse, Withdraw, Renew, AwaitInput, Answer]),
        4 => select(&[Unrun::NotSent, Unrun::Unauthorized]).prop_map(GiveBack),
        2 => select(&[Deny, Void, Finish, Lose]),
    ]
}

struct Model {
    recorded: State,
    until: i64,
    any_credential: bool,
}

impl Model {
    fn state(&self, now: i64) -> State {
        use State::*;
        match self.recorded {
            Running if now >= self.until => OutcomeUnknown,
            Held | Approved | AwaitingInput if now >= self.until => Expired,
            state => state,
        }
    }

    /// The state that `event` leads to, and whether it restarts the clock; none if it is refused.
    fn next(&self, event: Event, now: i64) -> Option<(State, bool)> {
        use {Event::*, State::*};
        let sending = self.recorded == Running;
        Some(match (event, self.state(now)) {
            (Wait(_), _) => (self.recorded, false),
            (Lapse, state) => (state, false),
            (Approve, Held) => (Approved, true),
            (Withdraw, Approved) => (Held, false),
            (Deny, Held | Approved | AwaitingInput) => (Denied, false),
            (Void, Held | Approved | AwaitingInput) => (Voided, false),
            (Spend(Changed::Nothing), Approved) => (Running, true),
            (Spend(Changed::Credential), Approved) if self.any_credential => (Running, true),
            (Answer, AwaitingInput) => (Approved, false),
            (Renew, _) if sending => (Running, true),
            (Finish, _) if sending => (Finished, false),
            (Lose, _) if sending => (OutcomeUnknown, false),
            (GiveBack(_), _) if sending => (Approved, true),
            (AwaitInput, _) if sending => (AwaitingInput, true),
            _ => return None,
        })
    }
}

proptest! {
    #![proptest_config(seeded(1024))]

    #[test]
    fn each_send_needs_its_own_approval(events in prop::collection::vec(event(), 0..40)) {
        let write = |arguments| call("shop.refund", Effect::Write, arguments);
        let mut real = Confirmation::hold(&write("{}"), binding("alice", "shop", "0"), at(TTL));
        let mut model = Model { recorded: State::Held, until: TTL, any_credential: false };
        let (mut now, mut credential, mut approvals) = (0, 0, 0);

        for event in events {
            let (before, later) = (real.clone(), at(now + TTL));
            let accepted = match event {
                Event::Wait(seconds) => { now += seconds; true }
                Event::Lapse => { real.lapse(at(now)); true }
                Event::Approve => real.approve(at(now), later).is_ok(),
                Event::Withdraw => real.withdraw_approval(at(now)).is_ok(),
                Event::Deny => real.deny(at(now)).is_ok(),
                Event::Void => real.void(at(now)).is_ok(),
                Event::Spend(changed) => {
                    let pick = |part, same, other| if changed == part { other } else { same };
                    let binding = binding(
                        pick(Changed::Caller, "alice", "bob"),
                        pick(Changed::Target, "shop", "bank"),
                        &(credential + i32::from(changed == Changed::Credential)).to_string(),
                    );
                    let call = write(pick(Changed::Arguments, "{}", r#"{"all":true}"#));
                    real.spend(&call, &binding, at(now), later).is_ok()
                }
                Event::Renew => real.renew(later).is_ok(),
                Event::Finish => real.finish().is_ok(),
                Event::Lose => real.lose().is_ok(),
                Event::GiveBack(proof) => real.give_back(proof, later).is_ok(),
                Event::AwaitInput => real.await_input(later).is_ok(),
                Event::Answer => real.answer(at(now)).is_ok(),
            };
            let next = model.next(event, now);
            prop_assert_eq!(accepted, next.is_some(), "{:?} in {:?}", event, before);
            let Some((state, restarts)) = next else {
                prop_assert_eq!(&real, &before);
                continue;
            };
            prop_assert!(before.recorded_state().is_open() || real == before);
            model.recorded = state;
            model.until = if restarts { now + TTL } else { model.until };
            match event {
                Event::Approve | Event::Answer => approvals += 1,
                Event::Withdraw => approvals -= 1,
                Event::GiveBack(proof) => {
                    approvals += 1;
                    model.any_credential = proof == Unrun::Unauthorized;
                }
                Event::Spend(changed) => {
                    approvals -= 1;
                    credential += i32::from(changed == Changed::Credential);
                    model.any_credential = false;
                }
                _ => {}
            }
            prop_assert!((0..=1).contains(&approvals));
            // Each step works on what a store would hand back.
            real = serde_json::from_value(serde_json::to_value(&real).unwrap()).unwrap();
            prop_assert_eq!(real.state(at(now)), model.state(now));
        }
    }
}

#[test]
fn a_read_that_met_a_question_cannot_be_spent_on_a_write() {
    let (write, binding) = (call("a.b", Effect::Write, "{}"), binding("alice", "shop", "0"));
    let mut round = Confirmation::read_awaiting_input(&write, binding.clone(), at(TTL));
    round.answer(at(0)).unwrap();
    assert_eq!(round.spend(&write, &binding, at(0), at(TTL)).unwrap_err(), Unspendable::Changed);
}
