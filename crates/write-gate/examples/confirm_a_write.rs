//! Holds a write, asks at the terminal, and sends it at most once.

use jiff::{SignedDuration, Timestamp};
use mcp_proto::{Arguments, Digest};
use write_gate::{Answer, Binding, Call, Confirmation, Effect, Mode, Permit, Switches, ToolFacts};

fn send(permit: Permit) {
    println!("sent {} {}", permit.call().tool, permit.call().arguments);
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let switches =
        Switches { kill_switch: false, plan_allows: true, agent_writes: true, mode: Mode::Auto };
    let facts = ToolFacts { enabled: true, argument_faults: None, allow_listed: true };
    let arguments = Arguments::parse(r#"{"order": 7}"#)?;
    let call = Call { tool: "shop.refund".into(), effect: Effect::Write, arguments };
    let [caller, target, credential] = ["alice", "shop", "token"].map(|name| Digest::of([name]));
    let binding = Binding { caller, target, credential };
    let soon = || Timestamp::now() + SignedDuration::from_mins(10);

    let cleared = write_gate::admit(switches)?.screen(call.clone(), facts)?;
    let cleared = cleared.judge(Answer::NotApplicable)?.fund(true)?;
    let mut confirmation = Confirmation::hold(&call, binding.clone(), soon());

    println!("Run {} with {}? [y/N]", call.tool, call.arguments);
    if std::io::stdin().lines().next().transpose()?.as_deref() != Some("y") {
        return Ok(confirmation.deny(Timestamp::now())?);
    }
    confirmation.approve(Timestamp::now(), soon())?;
    let spent = confirmation.spend(&call, &binding, Timestamp::now(), soon())?;
    send(cleared.permit(Some(spent))?);
    Ok(confirmation.finish()?)
}
