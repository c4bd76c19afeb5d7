//! Child processes, played by a shell script.

use std::{path::Path, time::Duration};

use mcp_proto::Arguments;
use mcp_testkit::eventually;
use mcp_transport::{Call, Client, Command, Delivery, ErrorKind, Sent, Timeouts, Transport};
use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde_json::json;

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
    *tools/list*) reply '"result":{"tools":[]}' ;;
    *'"count"'*) count=$((count + 1)); text $count ;;
    *'"pause"'*) text $$; kill -STOP $$ ;;
    *'"deaf"'*) text $$; cat >/dev/null ;;
    *'"leave"'*) text $$; kill -STOP $$; exit ;;
    *'"latin"'*) text "$(printf 'caf\351')" ;;
    *'"nan"'*) reply '"result":{"text":[NaN,-Infinity]}' ;;
    *'"cleared"'*) printf '\033[2J\033]0;my title\007\033(B\357\273\277'; text done ;;
    *'"logged"'*) printf 'sending '; reply '"result":{"text":"cut…'; text done ;;
    *'"broken"'*) reply '"result":{"id":0,"text":undefined}' ;;
    *'"backwards"'*) echo '{"result":{"id":0,"text":None},"jsonrpc":"2.0","id":'$id'}' ;;
    *'"pid"'*) text $$ ;;
    *'"env"'*) text "$API_KEY,$REGION,$CARGO_MANIFEST_DIR,$(pwd)" ;;
    *'"crash"'*) echo "bad key $API_KEY" >&2; exit 3 ;;
    *'"noisy"'*) head -c 300000 /dev/zero | tr '\0' x >&2; echo >&2; text done ;;
    *'"flood"'*) tr '\0' x </dev/zero ;;
    *'"linger"'*) trap '' TERM; sleep 300 & text $!; wait ;;
  esac
done
"#;

fn shell(script: &str, on_probe: &str) -> Client {
    shell_with(patient(), script, on_probe)
}

fn shell_with(timeouts: Timeouts, script: &str, on_probe: &str) -> Client {
    let env = [("API_KEY", "secret-key"), ("REGION", "eu-west-1"), ("ON_PROBE", on_probe)];
    builder().timeouts(timeouts).max_message_bytes(100_000).stdio(Command {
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
    assert_eq!(text(&client, "env").await, "[hidden],eu-west-1,,/");
    assert_eq!(text(&client, "noisy").await, "done");
}

#[tokio::test]
async fn a_server_that_the_probe_kills_is_started_again_without_it() {
    assert_eq!(text(&shell(SERVER, "exit 1"), "env").await, "[hidden],eu-west-1,,/");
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

#[tokio::test]
async fn a_reply_that_is_not_quite_json_gives_its_data_or_its_fault_at_once() {
    let client = shell(SERVER, "");
    assert_eq!(text(&client, "latin").await, "caf\u{fffd}");
    assert_eq!(write(&client, "nan").await.unwrap()["text"], json!([null, null]));
    assert_eq!(text(&client, "cleared").await, "done");
    assert_eq!(text(&client, "logged").await, "done");
    for tool in ["broken", "backwards"] {
        let error = write(&client, tool).await.unwrap_err();
        assert_says(&error, "reply cannot be read (the message is not valid JSON-RPC: expected");
        assert_eq!(error.delivery(), Delivery::MayHaveRun);
    }
}

/// Has `tool` stop its process, which then reads nothing until it is told to go on.
#[cfg(target_os = "linux")]
async fn pause(client: &Client, tool: &str) -> Pid {
    let pid = text(client, tool).await;
    let stat = Path::new("/proc").join(&pid).join("stat");
    eventually(|| std::fs::read_to_string(&stat).unwrap().contains(") T ")).await;
    Pid::from_raw(pid.parse().unwrap()).unwrap()
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_call_that_a_busy_process_has_not_read_is_taken_back_and_the_others_go_on() {
    let client = shell(SERVER, "");
    let pid = pause(&client, "pause").await;
    // The second is larger than the pipe.
    let given_up = async {
        for padding in [0, 200_000] {
            let arguments = arguments(&json!({ "padding": "x".repeat(padding) }).to_string());
            let (tool, sent) = (tool("count"), Sent::default());
            tokio::select! {
                _ = client.call_tool(Call { sent: Some(&sent), ..Call::new(&tool, &arguments) }) => {
                    panic!("the process is stopped")
                }
                () = async { eventually(|| sent.get()).await; tokio::time::sleep(SHORT).await } => {}
            }
            assert!(!sent.get());
        }
        kill_process(pid, Signal::CONT).unwrap();
    };
    let (first, (), last) = tokio::join!(text(&client, "count"), given_up, text(&client, "count"));
    assert_eq!([first, last, text(&client, "count").await], ["1", "2", "3"]);
    assert_eq!(text(&client, "pid").await, pid.as_raw_nonzero().to_string());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_write_that_a_process_left_unread_when_it_exited_goes_to_the_next() {
    let client = shell(SERVER, "");
    let pid = pause(&client, "leave").await;
    let (tool, arguments, sent) = (tool("count"), Arguments::default(), Sent::default());
    let call = client.call_tool(Call { sent: Some(&sent), ..Call::new(&tool, &arguments) });
    let exit = async {
        eventually(|| sent.get()).await;
        kill_process(pid, Signal::CONT).unwrap();
    };
    assert_eq!(result(tokio::join!(call, exit).0.unwrap())["text"], "1");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_process_that_stops_reading_or_answering_is_replaced() {
    let replaced = async |tool, delivery| {
        let (probe, call) = (Duration::from_secs(1), Duration::from_secs(2));
        let client = shell_with(Timeouts { probe, call, ..patient() }, SERVER, "");
        let pid = match tool {
            "pause" => pause(&client, tool).await.as_raw_nonzero().to_string(),
            _ => text(&client, tool).await,
        };
        assert_eq!(write(&client, "count").await.unwrap_err().delivery(), delivery);
        eventually(|| !is_running(&pid)).await;
        assert_eq!(text(&client, "count").await, "1");
    };
    tokio::join!(replaced("pause", Delivery::NotRun), replaced("deaf", Delivery::MayHaveRun));
}

#[tokio::test]
async fn a_process_that_only_leaves_one_call_unanswered_is_kept() {
    let (probe, call) = (Duration::from_secs(1), Duration::from_secs(2));
    let client = shell_with(Timeouts { probe, call, ..patient() }, SERVER, "");
    let pid = text(&client, "pid").await;
    assert_eq!(write(&client, "ignored").await.unwrap_err().delivery(), Delivery::MayHaveRun);
    tokio::time::sleep(call + probe).await;
    assert_eq!(text(&client, "pid").await, pid);
}
