//! Child processes, played by a shell script.

use std::path::Path;

use mcp_testkit::eventually;
use mcp_transport::{Client, Command, Delivery, ErrorKind, Transport};
use rustix::process::{Pid, test_kill_process};

use crate::support::*;

/// A legacy server that prints a banner, and whose tools are named for what they do.
const SERVER: &str = r#"
echo 'Starting up...'
reply() { printf '{"jsonrpc":"2.0","id":%s,%s}\r\n' "$id" "$1"; }
text() { reply "\"result\":{\"text\":\"$1\"}"; }
while read -r line; do
  id=${line#*\"id\":}; id=${id%%,*}
  case $line in
    *server/discover*) eval "$ON_PROBE"; reply '"error":{"code":-32601,"message":"no"}' ;;
    *'"initialize"'*) reply '"result":{"protocolVersion":"2025-06-18"}' ;;
    *'"pid"'*) text $$ ;;
    *'"env"'*) text "$API_KEY,$CARGO_MANIFEST_DIR,$(pwd)" ;;
    *'"crash"'*) echo "bad key $API_KEY" >&2; exit 3 ;;
    *'"noisy"'*) head -c 300000 /dev/zero | tr '\0' x >&2; echo >&2; text done ;;
    *'"flood"'*) tr '\0' x </dev/zero ;;
    *'"linger"'*) trap '' TERM; sleep 300 & text $!; wait ;;
  esac
done
"#;

fn shell(script: &str, on_probe: &str) -> Client {
    let env = [("API_KEY", "secret-key"), ("ON_PROBE", on_probe)];
    builder().max_message_bytes(100_000).stdio(Command {
        program: "sh".into(),
        args: vec!["-c".into(), script.into()],
        env: env.map(|(name, value)| (name.into(), value.into())).into(),
        cwd: Some("/".into()),
    })
}

async fn text(client: &Client, tool: &str) -> String {
    write(client, tool).await.unwrap()["text"].as_str().unwrap().to_owned()
}

/// Whether `pid` runs. Where nothing reaps orphans, a dead one stays as a zombie.
fn is_running(pid: &str) -> bool {
    let stat = std::fs::read_to_string(Path::new("/proc").join(pid).join("stat"));
    test_kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap()).is_ok()
        && !stat.is_ok_and(|stat| stat.contains(") Z "))
}

#[tokio::test]
async fn runs_in_a_clean_environment_whatever_else_it_prints() {
    let client = shell(SERVER, "");
    assert_eq!(client.connect(&none()).await.unwrap().transport, Transport::Stdio);
    assert_eq!(text(&client, "env").await, "secret-key,,/");
    assert_eq!(text(&client, "noisy").await, "done");
}

#[tokio::test]
async fn a_server_that_the_probe_kills_is_started_again_without_it() {
    assert_eq!(text(&shell(SERVER, "exit 1"), "env").await, "secret-key,,/");
}

#[tokio::test]
async fn a_crash_fails_its_call_and_the_next_call_starts_a_new_process() {
    let client = shell(SERVER, "");
    let first = text(&client, "pid").await;
    let error = write(&client, "crash").await.unwrap_err();
    assert_says(&error, "exit status: 3");
    assert_says(&error, "bad key [hidden]");
    assert_eq!(error.delivery(), Delivery::MayHaveRun);
    assert_ne!(text(&client, "pid").await, first);
}

#[tokio::test]
async fn a_line_without_end_hits_the_limit() {
    assert_says(&write(&shell(SERVER, ""), "flood").await.unwrap_err(), "limit of 100000 bytes");
}

#[tokio::test]
async fn a_server_that_keeps_exiting_is_started_less_and_less() {
    let client = shell("exit 7", "");
    for _ in 0..12 {
        let error = write(&client, "pid").await.unwrap_err();
        assert_says(&error, "exit status: 7");
        assert_eq!(error.delivery(), Delivery::NotRun);
        if matches!(error.kind(), ErrorKind::Restarting { .. }) {
            return;
        }
    }
    panic!("it was restarted every time");
}

#[tokio::test]
async fn dropping_the_client_leaves_no_process_behind() {
    let client = shell(SERVER, "");
    let pids = [text(&client, "pid").await, text(&client, "linger").await];
    assert!(pids.iter().all(|pid| is_running(pid)));
    drop(client);
    eventually(|| !pids.iter().any(|pid| is_running(pid))).await;
}

#[tokio::test]
async fn a_missing_program_is_named() {
    let client =
        builder().stdio(Command { program: "/no/such/server".into(), ..Command::default() });
    assert_says(&client.connect(&none()).await.unwrap_err(), r#"cannot start "/no/such/server""#);
}
