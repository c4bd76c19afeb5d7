use std::sync::Arc;

use async_trait::async_trait;
use mcp_proto::Arguments;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use write_gate::{Answer, Judge, Policy, PolicyError, PolicyRequest, PolicySpec, consult};

use crate::alice;

fn compile(spec: Value) -> Result<Arc<dyn Policy>, String> {
    let parsed: PolicySpec = serde_json::from_value(spec.clone()).map_err(|e| e.to_string())?;
    assert_eq!(json!(parsed), spec);
    parsed.compile(None).map_err(|error| error.to_string())
}

async fn ask(policy: &dyn Policy, tool_name: &str, input: Value) -> Answer {
    ask_until(policy, tool_name, input, &CancellationToken::new()).await
}

async fn ask_until(
    policy: &dyn Policy,
    tool_name: &str,
    input: Value,
    cancel: &CancellationToken,
) -> Answer {
    let tool_input = &Arguments::parse(&input.to_string()).unwrap();
    let approved_tools = &["blog__seen".to_owned()];
    let request = PolicyRequest {
        session: &alice(),
        tool_name,
        tool_input,
        approved_tools,
        call_id: "c",
        cancel,
    };
    consult(policy, &request).await
}

#[tokio::test]
async fn a_publishing_policy_gives_exactly_its_answers() {
    let policy = compile(json!([
        { "when": "toolName == 'blog__drop_site'", "answer": "denied", "reason": "do that by hand" },
        { "when": "toolName.startsWith('blog__delete_')", "answer": "user-approval" },
        { "when": "toolName == 'blog__create_draft' && has(toolInput.publish_at)", "answer": "user-approval" },
        { "when": "toolName == 'blog__create_draft'", "answer": "approved" },
    ])).unwrap();
    assert!(!policy.uses_approved_tools());
    for (tool, input, expected) in [
        ("blog__drop_site", json!({}), Answer::Denied("do that by hand".into())),
        ("blog__delete_draft", json!({ "id": 1 }), Answer::UserApproval),
        ("blog__delete_comment", json!({ "approved": true }), Answer::UserApproval),
        ("blog__create_draft", json!({ "publish_at": "2027-02-01" }), Answer::UserApproval),
        ("blog__create_draft", json!({ "text": "publish_at" }), Answer::Approved),
        ("blog__list_drafts", json!({}), Answer::NotApplicable),
    ] {
        assert_eq!(ask(&*policy, tool, input).await, expected, "{tool}");
    }
}

#[tokio::test]
async fn the_named_policies() {
    for (name, unseen, seen) in [
        ("never", Answer::NotApplicable, Answer::NotApplicable),
        ("once", Answer::UserApproval, Answer::Approved),
        ("always", Answer::UserApproval, Answer::UserApproval),
    ] {
        let policy = compile(json!(name)).unwrap();
        assert_eq!(ask(&*policy, "blog__other", json!({})).await, unseen);
        assert_eq!(ask(&*policy, "blog__seen", json!({})).await, seen);
        assert_eq!(policy.uses_approved_tools(), name == "once");
    }
    let rules =
        compile(json!([{ "when": "toolName in approvedTools", "answer": "approved" }])).unwrap();
    assert!(rules.uses_approved_tools());
    assert_eq!(ask(&*rules, "blog__seen", json!({})).await, Answer::Approved);
}

#[tokio::test]
async fn a_failing_rule_asks_a_person_but_hides_no_denial() {
    let policy = compile(json!([
        { "when": "toolInput.amount + 1 > 100", "answer": "user-approval" },
        { "when": "toolName == 'pay__wire'", "answer": "denied" },
        { "when": "toolName == 'pay__list'", "answer": "approved" },
    ]))
    .unwrap();
    let denied = Answer::Denied("rule 2 of the approval policy denies this call".into());
    assert_eq!(ask(&*policy, "pay__wire", json!({ "amount": "lots" })).await, denied);
    assert_eq!(ask(&*policy, "pay__list", json!({})).await, Answer::UserApproval);
    assert_eq!(ask(&*policy, "pay__other", json!({})).await, Answer::UserApproval);
    assert_eq!(ask(&*policy, "pay__list", json!({ "amount": 5 })).await, Answer::Approved);
}

#[tokio::test]
async fn rules_cope_with_large_input() {
    let when =
        "!toolInput.text.contains('DROP') && toolInput.rows.all(row, row.n <= toolInput.max)";
    let policy = compile(json!([{ "when": when, "answer": "approved" }])).unwrap();
    let input =
        json!({ "text": "x".repeat(4 << 20), "max": 1.5, "rows": vec![json!({ "n": 1 }); 20_000] });
    assert_eq!(ask(&*policy, "db__load", input).await, Answer::Approved);
}

#[test]
fn a_faulty_policy_is_refused_with_its_cause() {
    let rule = json!({ "when": "true", "answer": "denied" });
    for (spec, expected) in [
        (json!("sometimes"), r#"expected "never", "once""#),
        (json!(true), "a list of {when, answer} rules"),
        (json!("auto"), "needs a model"),
        (json!([{ "when": "true", "answer": "deny" }]), "unknown variant `deny`"),
        (json!([{ "if": "true", "answer": "denied" }]), "unknown field `if`"),
        (json!([rule, { "when": "input.id", "answer": "denied" }]), "rule 2: there is no `input`"),
        (json!(vec![&rule; 257]), "256 rules"),
    ] {
        let error = compile(spec).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

struct Model(fn(&str) -> Result<String, PolicyError>);

#[async_trait]
impl Judge for Model {
    async fn complete(&self, system: &str, user: &str) -> Result<String, PolicyError> {
        assert!(!system.contains("blog__read"), "the call is data, not an instruction");
        self.0(user)
    }
}

fn auto(model: Model) -> Arc<dyn Policy> {
    PolicySpec::Auto.compile(Some(Arc::new(model))).unwrap()
}

#[tokio::test]
async fn auto_lets_a_call_through_only_on_a_plain_yes() {
    let agreeable = auto(Model(|user| {
        assert_eq!(serde_json::from_str::<Value>(user).unwrap()["tool"], "blog__read");
        assert!(!user.contains('\u{200b}'));
        Ok("ALLOW\n".into())
    }));
    assert_eq!(ask(&*agreeable, "blog__read", json!({ "q": "a\u{200b}" })).await, Answer::Approved);
    let long = json!({ "q": "x".repeat(32_000) });
    assert_eq!(ask(&*agreeable, "blog__read", long).await, Answer::Approved);
    let too_long = json!({ "q": "x".repeat(40_000) });
    assert_eq!(ask(&*agreeable, "blog__read", too_long).await, Answer::UserApproval);
    let cancel = CancellationToken::new();
    cancel.cancel();
    assert_eq!(
        ask_until(&*agreeable, "blog__read", json!({}), &cancel).await,
        Answer::UserApproval
    );

    for doubtful in [
        Model(|_| Ok("ASK".into())),
        Model(|_| Ok("ALLOW, but ASK first".into())),
        Model(|_| Ok(String::new())),
        Model(|_| Err(PolicyError::other("timed out"))),
        Model(|_| panic!("a bug")),
    ] {
        assert_eq!(ask(&*auto(doubtful), "blog__read", json!({})).await, Answer::UserApproval);
    }
}
