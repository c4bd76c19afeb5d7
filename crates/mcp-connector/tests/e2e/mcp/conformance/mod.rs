//! The official suite's server scenarios, run on a connector's own endpoint.

mod key;
mod resources;
mod scenarios;
mod tools;

use std::{
    collections::BTreeMap,
    fs::{self, DirEntry},
    sync::Arc,
};

use mcp_testkit::{Outcome, Server, peers};
use scenarios::{APPLICABLE, EXCUSED, LEFT_OUT, Scenario};
use serde_json::{Value, json};
use tokio::process::Command;

use super::{connect, read_tool};
use crate::support::Gateway;

const SUITE: &str = "node_modules/@modelcontextprotocol/conformance/dist/index.js";
/// Some checks allow half a second, which a busy machine can miss.
const ATTEMPTS: usize = 3;

/// Each scenario's checks, by its name.
type Results = BTreeMap<String, Vec<Value>>;

#[tokio::test]
#[ignore = "needs the official suite; run cargo xtask conformance"]
async fn the_required_scenarios_pass_on_a_connectors_own_endpoint() {
    let gateway = Gateway::start().await;
    let server = Arc::new(connect(&gateway, resources::add(tools::server()), json!({})).await);
    change_lists_on_request(&server);
    let operator = gateway.operator();
    for tool in operator.get("connectors/it/tools").await.ok()["tools"].as_array().unwrap() {
        if tool["class"] != "read" {
            let path = format!("connectors/it/tools/{}", tool["name"].as_str().unwrap());
            operator.patch(&path, json!({ "class": "read" })).await.ok();
        }
    }
    let url = key::start(gateway.key("agent").await).await + "/mcp/connectors/it";
    for revision in ["2025-11-25", "2026-07-28"] {
        assert_every_required_scenario_is_listed(revision);
        let mut faults = judge(revision, &run(&url, revision).await);
        for _ in 1..ATTEMPTS {
            if !faults.is_empty() {
                println!("again  {revision}: {faults:#?}");
                faults = judge(revision, &run(&url, revision).await);
            }
        }
        assert!(faults.is_empty(), "{revision}: {faults:#?}");
    }
    for Scenario { revision, name, successes, excused } in APPLICABLE {
        println!("ok     {revision} {name}: {successes} checks");
        excused.iter().for_each(|(check, reason)| println!("         but for {check}: {reason}"));
    }
    EXCUSED
        .iter()
        .chain(LEFT_OUT)
        .for_each(|(names, reason)| println!("left   {}: {reason}", names.join(", ")));
    let checks: usize = APPLICABLE.iter().map(|scenario| scenario.successes).sum();
    println!("{} server scenarios passed, with {checks} successful checks", APPLICABLE.len());
}

/// Two of the suite's tools make the server change its lists.
fn change_lists_on_request(server: &Arc<Server>) {
    let (changer, announcer) = (Arc::downgrade(server), Arc::downgrade(server));
    server.put_tool(read_tool("test_trigger_tool_change", move |_| {
        let server = changer.upgrade().unwrap();
        let name = format!("get_report_{}", server.calls().len());
        server.put_tool(read_tool(&name, |_| Outcome::text("A report.")));
        Outcome::text("Changed.")
    }));
    server.put_tool(read_tool("test_trigger_prompt_change", move |_| {
        announcer.upgrade().unwrap().notify("notifications/prompts/list_changed", &json!({}));
        Outcome::text("Changed.")
    }));
}

/// The suite's own list says which scenarios a revision requires.
fn assert_every_required_scenario_is_listed(revision: &str) {
    let file = peers::dir().join(SUITE).with_file_name(format!("../requirements/{revision}.yaml"));
    let yaml = fs::read_to_string(file).unwrap();
    let section = yaml.lines().skip_while(|line| *line != "server:").skip(1);
    let required: Vec<_> = section.map_while(|line| line.strip_prefix("  - ")).collect();
    assert!(required.len() >= 30, "{required:?}");
    for name in required {
        let is_run = APPLICABLE.iter().any(|it| it.revision == revision && it.name == name);
        assert!(is_run || EXCUSED.iter().any(|(names, _)| names.contains(&name)), "{name}");
    }
}

async fn run(url: &str, revision: &str) -> Results {
    let output = tempfile::tempdir().unwrap();
    let mut suite = Command::new(peers::dir().join("node/bin/node"));
    suite.current_dir(peers::dir()).env_clear().kill_on_drop(true);
    suite.args(["-r", "./loopback.cjs", SUITE, "server", "--url", url, "--suite", "all"]);
    suite.args(["--spec-version", revision, "--output-dir"]).arg(output.path());
    suite.output().await.expect("the peers are installed");
    // A directory is named `server-<scenario>-<time>`.
    let read = |directory: DirEntry| {
        let name = directory.file_name().into_string().unwrap();
        let name = name["server-".len()..name.len() - "-2026-07-28T00-00-00-000Z".len()].to_owned();
        (
            name,
            serde_json::from_slice(&fs::read(directory.path().join("checks.json")).unwrap())
                .unwrap(),
        )
    };
    output.path().read_dir().unwrap().map(Result::unwrap).map(read).collect()
}

/// A server that does nothing passes some scenarios, so successful checks are counted too.
fn judge(revision: &str, results: &Results) -> Vec<String> {
    let applicable = || APPLICABLE.iter().filter(|scenario| scenario.revision == revision);
    let unlisted =
        results.keys().filter(|name| !is_left_out(name) && applicable().all(|it| it.name != *name));
    let mut faults: Vec<_> = unlisted.map(|name| format!("{name} is in neither list")).collect();
    for Scenario { name, successes, excused, .. } in applicable() {
        let checks = results.get(*name).map_or(&[][..], Vec::as_slice);
        let count = checks.iter().filter(|check| check["status"] == "SUCCESS").count();
        if count != *successes {
            faults.push(format!("{name}: {count} checks succeeded where {successes} should"));
        }
        let failed =
            checks.iter().filter(|it| it["status"] == "FAILURE" || it["status"] == "WARNING");
        let unexcused = failed.filter(|check| excused.iter().all(|(id, _)| check["id"] != *id));
        faults.extend(
            unexcused.map(|check| format!("{name}: {}: {}", check["id"], check["errorMessage"])),
        );
    }
    faults
}

fn is_left_out(name: &str) -> bool {
    EXCUSED.iter().chain(LEFT_OUT).flat_map(|(names, _)| *names).any(|pattern| {
        pattern.strip_suffix('*').map_or(*pattern == name, |start| name.starts_with(start))
    })
}
