//! Every input of the gates, beside the table that they are meant to follow.

use proptest::{bool::weighted, prelude::*, sample::select};
use write_gate::{
    Answer, Call, Confirmation, Effect, Gate, Mode, Permit, Refusal, Spent, Switches, ToolFacts,
    admit,
};

use crate::{at, binding, call, seeded};

const ARGUMENTS: &str = r#"{"id":9007199254740992,"note":"x"}"#;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Confirmed {
    Nothing,
    ThisCall,
    ReorderedKeys,
    OtherNumber,
    OtherTool,
    OtherEffect,
}

#[derive(Debug, Clone)]
struct Inputs {
    switches: Switches,
    facts: ToolFacts,
    effect: Effect,
    answer: Answer,
    credit: bool,
}

fn inputs() -> impl Strategy<Value = Inputs> {
    let answers = [
        Answer::NotApplicable,
        Answer::Approved,
        Answer::UserApproval,
        Answer::Denied("no".into()),
    ];
    (
        prop::array::uniform8(weighted(0.85)),
        select(&[Effect::Read, Effect::Write]),
        select(answers.to_vec()),
    )
        .prop_map(
            |(
                [live, plan_allows, agent_writes, auto, enabled, fits, allow_listed, credit],
                effect,
                answer,
            )| {
                let mode = if auto { Mode::Auto } else { Mode::AnswerShow };
                let argument_faults = (!fits).then(|| "id is missing".into());
                let switches = Switches { kill_switch: !live, plan_allows, agent_writes, mode };
                let facts = ToolFacts { enabled, argument_faults, allow_listed };
                Inputs { switches, facts, effect, answer, credit }
            },
        )
}

fn spend(call: &Call) -> Spent {
    let binding = binding("alice", "shop", "token");
    let mut confirmation = Confirmation::hold(call, binding.clone(), at(9));
    confirmation.approve(at(0), at(9)).unwrap();
    confirmation.spend(call, &binding, at(0), at(9)).unwrap()
}

impl Inputs {
    fn run(&self, confirmed: Confirmed) -> Result<Permit, Refusal> {
        let Self { switches, facts, effect, answer, credit } = self.clone();
        let other_effect = if effect == Effect::Read { Effect::Write } else { Effect::Read };
        let confirmed = match confirmed {
            Confirmed::Nothing => None,
            Confirmed::ThisCall => Some(call("a.b", effect, ARGUMENTS)),
            Confirmed::ReorderedKeys => {
                Some(call("a.b", effect, r#"{"note":"x","id":9007199254740992}"#))
            }
            Confirmed::OtherNumber => {
                Some(call("a.b", effect, r#"{"id":9007199254740993,"note":"x"}"#))
            }
            Confirmed::OtherTool => Some(call("a.c", effect, ARGUMENTS)),
            Confirmed::OtherEffect => Some(call("a.b", other_effect, ARGUMENTS)),
        };
        let screened = admit(switches)?.screen(call("a.b", effect, ARGUMENTS), facts)?;
        screened.judge(answer)?.fund(credit)?.permit(confirmed.as_ref().map(spend))
    }

    fn first_failure(&self, confirmed: bool) -> Option<Gate> {
        let read = self.effect == Effect::Read;
        let table = [
            (Gate::KillSwitch, !self.switches.kill_switch),
            (Gate::Plan, self.switches.plan_allows),
            (Gate::ToolEnabled, self.facts.enabled),
            (Gate::Arguments, self.facts.argument_faults.is_none()),
            (Gate::AgentWrites, read || self.switches.agent_writes),
            (Gate::Mode, read || self.switches.mode == Mode::Auto),
            (Gate::AllowList, read || self.facts.allow_listed),
            (Gate::Policy, !matches!(self.answer, Answer::Denied(_))),
            (Gate::Credits, self.credit),
            (Gate::Confirmation, confirmed || (read && self.answer != Answer::UserApproval)),
        ];
        table.into_iter().find(|(_, passes)| !passes).map(|(gate, _)| gate)
    }
}

proptest! {
    #![proptest_config(seeded(4096))]

    #[test]
    fn the_first_failing_gate_refuses_and_no_write_runs_unconfirmed(inputs in inputs()) {
        use Confirmed::*;
        let runs_if_confirmed = inputs.run(ThisCall).is_ok();
        for confirmed in [Nothing, ThisCall, ReorderedKeys, OtherNumber, OtherTool, OtherEffect] {
            let covers = matches!(confirmed, ThisCall | ReorderedKeys);
            let outcome = inputs.run(confirmed);
            prop_assert_eq!(outcome.as_ref().err().map(Refusal::gate), inputs.first_failure(covers));
            match outcome {
                Ok(permit) => {
                    prop_assert!(covers || inputs.effect == Effect::Read);
                    prop_assert_eq!(permit.call(), &call("a.b", inputs.effect, ARGUMENTS));
                }
                Err(refusal) => prop_assert_eq!(refusal.requires_confirmation(), runs_if_confirmed),
            }
        }
    }
}
