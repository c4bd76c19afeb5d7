//! A developer's journey: from servers in four clients to reads that flow and writes that ask.

use std::{os::unix::fs::PermissionsExt, process::Stdio};

use mcp_testkit::Server;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout},
};

use crate::support::{Home, NOTES_SERVER, PATIENCE, http, until};

const PASSWORD: &str = "a long enough password";

fn parse(home: &Home, file: &str) -> Value {
    serde_json::from_str(&home.read(file)).unwrap()
}

fn names(list: &Value) -> Vec<&str> {
    list.as_object().unwrap().keys().map(String::as_str).collect()
}

/// A desktop on which the person clicks every notification. It writes down what it is asked.
fn give_a_desktop(home: &mut Home) {
    let click = r#"echo "$@" >> "$HOME/notified"; echo default"#;
    let open = r#"echo "$1" >> "$HOME/opened""#;
    for (name, script) in
        [("notify-send", click), ("osascript", click), ("xdg-open", open), ("open", open)]
    {
        let file = home.write(format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(file, PermissionsExt::from_mode(0o755)).unwrap();
    }
    home.set_env(
        "PATH",
        &format!("{}/bin:{}", home.path().display(), std::env::var("PATH").unwrap()),
    );
    home.set_env("DISPLAY", ":0");
}

/// An MCP client that starts the entry which `init` wrote, with as bare an environment as real ones give.
struct Client {
    child: Child,
    replies: Lines<BufReader<ChildStdout>>,
}

impl Client {
    async fn start(home: &Home, entry: &Value) -> Self {
        assert_eq!(entry["command"], crate::support::PROGRAM);
        let mut command = home.command();
        command.args(entry["args"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap()));
        let mut child = command
            .env_remove("DISPLAY")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut client =
            Self { replies: BufReader::new(child.stdout.take().unwrap()).lines(), child };
        let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "t", "version": "1" } });
        client.request("initialize", hello).await;
        client
    }

    async fn request(&mut self, method: &str, params: Value) -> String {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        self.child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(format!("{request}\n").as_bytes())
            .await
            .unwrap();
        loop {
            let line = tokio::time::timeout(PATIENCE, self.replies.next_line())
                .await
                .unwrap()
                .unwrap()
                .unwrap();
            if serde_json::from_str::<Value>(&line).unwrap()["id"] == 1 {
                return line;
            }
        }
    }

    async fn call(&mut self, tool: &str, arguments: Value) -> String {
        self.request(
            "tools/call",
            json!({ "name": "call_tool", "arguments": { "name": tool, "arguments": arguments } }),
        )
        .await
    }
}

#[tokio::test]
async fn from_init_to_a_confirmed_write_and_back() {
    let shop = Server::builder().bearer("t0ken").tools(mcp_testkit::shop()).start().await.unwrap();
    let hosted = Server::builder().bearer("only-after-sign-in").start().await.unwrap();
    let stranger = Server::builder().start().await.unwrap();
    let mut home = Home::new();
    give_a_desktop(&mut home);
    home.set_env("USER", "dana");
    let notes = json!({ "command": "sh", "args": [home.write("notes.sh", NOTES_SERVER)], "env": { "NOTES_TOKEN": "n0tes-key" } });
    let my_shop = json!({ "type": "http", "url": shop.url(), "headers": { "Authorization": "Bearer t0ken" } });
    let desktop = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
    let files = [
        (".claude.json", json!({
            "theme": "dark",
            "mcpServers": { "My Shop": my_shop, "hosted": { "type": "http", "url": hosted.url() }, "broken": { "command": "false" } },
            "projects": { "/another/project": { "mcpServers": { "theirs": { "url": stranger.url() } } } },
        }).to_string()),
        (&format!("{desktop}/Claude/claude_desktop_config.json"), json!({ "mcpServers": { "notes": notes } }).to_string()),
        (".cursor/mcp.json", json!({ "mcpServers": { "same shop": my_shop } }).to_string()),
        (".vscode/mcp.json", format!("\u{feff}{{\r\n  // keep me\r\n  \"servers\": {{ \"notes\": {notes}, }},\r\n}}\r\n")),
    ];
    files.iter().for_each(|(file, text)| _ = home.write(file, text));
    let untouched = || files.iter().all(|(file, text)| home.read(file) == *text);

    home.run(&["doctor"]).await.exits(1).says("no service is running").says("without the gateway");
    home.run_with_input(&["init"], "n\n")
        .await
        .exits(2)
        .says("my-shop")
        .says(&shop.address().to_string());
    assert!(untouched() && !home.data_dir().exists());

    // One server is broken, which fails the command and holds up no other.
    let report = home
        .run_with_input(&["init", "--json"], "y\ny\n")
        .await
        .exits(1)
        .says("my-shop.create_order")
        .json();
    let results: Value = report["servers"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| json!([one["connector"], one["result"]]))
        .collect();
    let [imported, failed] = ["imported", "failed"];
    let expected = json!([
        ["my-shop", imported],
        ["broken", failed],
        ["hosted", imported],
        [null, "skipped"],
        ["notes", imported],
        ["my-shop", imported],
        ["notes", imported],
    ]);
    assert_eq!(results, expected);
    assert_eq!(report["servers"][2]["detail"], "sign in with: mcp-connector login hosted");
    let claude = parse(&home, ".claude.json");
    assert_eq!(
        (names(&claude["mcpServers"]), &claude["theme"]),
        (vec!["broken", "mcp-connector"], &json!("dark"))
    );
    assert!(home.read(".vscode/mcp.json").contains("// keep me\r\n"));
    assert!(files.iter().all(|(file, _)| {
        ["t0ken", "n0tes", "mcpc_"].iter().all(|secret| !home.read(file).contains(secret))
    }));
    home.run(&["connectors", "add", "stranger", &stranger.url()]).await.exits(2);
    home.run(&["doctor"])
        .await
        .exits(1)
        .says("connectors rebuild broken")
        .says("uses the gateway")
        .says("login hosted");

    let link = url::Url::parse(report["passwordLink"].as_str().unwrap()).unwrap();
    let token = link.query_pairs().find(|(name, _)| name == "token").unwrap().1;
    let chosen = http()
        .post(link.join("/v1/password").unwrap())
        .json(&json!({ "token": token, "password": PASSWORD }));
    assert!(chosen.send().await.unwrap().status().is_success());

    let state = async || {
        let settings = home.run(&["workspaces", "show", "--json"]).await.stdout;
        (
            settings,
            home.run(&["keys", "list"]).await.stdout,
            files.each_ref().map(|(file, _)| home.read(file)),
        )
    };
    home.run(&["writes", "disallow", "my-shop.cancel_order"]).await.exits(0);
    let before = state().await;
    assert_eq!(home.run(&["init", "--yes", "--json"]).await.json()["passwordLink"], Value::Null);
    assert_eq!(state().await, before, "a second run changes nothing");

    // After a reboot, the client starts the service.
    home.run(&["stop"]).await.exits(0);
    let mut client = Client::start(&home, &claude["mcpServers"]["mcp-connector"]).await;
    assert!(client.call("notes__list_notes", json!({})).await.contains("[hidden]"));
    let (answer, ()) =
        tokio::join!(client.call("my-shop__create_order", json!({ "productId": "mug" })), async {
            let page = until("the click", async || {
                std::fs::read_to_string(home.path().join("opened"))
                    .ok()
                    .filter(|page| page.ends_with('\n'))
            })
            .await;
            assert!(home.read("notified").contains("my-shop__create_order"));
            let id = page.trim().split_once("/console/default/calls/").unwrap().1;

            // What an agent with a shell might try.
            home.run(&["approve", id, "--yes"]).await.exits(5).says("only a person");
            for key in ["operator.key", "agent.key"] {
                home.run(&["approve", id, "--key", home.read(home.data_dir().join(key)).trim()])
                    .await
                    .exits(5);
            }
            let as_dana = ["approve", id, "--email", "dana@localhost", "--password-stdin"];
            home.run_with_input(&as_dana, "a guess\n").await.exits(5);
            assert!(shop.calls().is_empty());
            home.run_with_input(&as_dana, &format!("{PASSWORD}\n"))
                .await
                .exits(0)
                .says(r#"{"productId":"mug"}"#);
        });
    assert!(answer.contains("placed"), "{answer}");
    assert_eq!(shop.calls().len(), 1);
    let ledger = home.run(&["ledger", "--outcome", "completed", "--json"]).await.json();
    assert_eq!(ledger["entries"][0]["confirmedBy"], "dana@localhost");
    home.run(&["call", "hosted"]).await.exits(4).says("Sign in at");

    home.run(&["init", "--undo"]).await.exits(0);
    assert!(untouched());
    home.run(&["init", "--undo"]).await.exits(0).says("nothing to undo");
    assert!(stranger.requests().is_empty());
}

#[tokio::test]
async fn undo_keeps_later_edits_and_the_files_link_and_mode() {
    let home = Home::new();
    let notes = json!({ "command": "sh", "args": [home.write("notes.sh", NOTES_SERVER)] });
    let real =
        home.write("dotfiles/claude.json", json!({ "mcpServers": { "notes": notes } }).to_string());
    std::fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink(&real, home.path().join(".claude.json")).unwrap();
    home.write(".cursor/mcp.json", "{ not json");
    home.run(&["init", "--yes", "--no-writes"])
        .await
        .exits(0)
        .says("Left alone")
        .says("now uses the gateway");
    home.run(&["call", "notes__delete_note"]).await.exits(3).says("agent_writes");

    let mut edited = parse(&home, ".claude.json");
    edited["numStartups"] = 2.into();
    edited["mcpServers"]["added"] = json!({ "command": "later" });
    home.write(".claude.json", edited.to_string());
    home.run(&["init", "--undo"]).await.exits(0);
    let expected = json!({ "numStartups": 2, "mcpServers": { "notes": notes, "added": { "command": "later" } } });
    assert_eq!(parse(&home, "dotfiles/claude.json"), expected);
    assert!(home.path().join(".claude.json").is_symlink());
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[tokio::test]
async fn a_service_that_cannot_start_says_why_and_no_client_is_changed() {
    let home = Home::new();
    let list = json!({ "mcpServers": { "a": { "command": "sh" } } }).to_string();
    home.write(".claude.json", &list);
    home.write(home.data_dir().join("config.toml"), "lisen = 1");
    home.run(&["init", "--yes"]).await.exits(1).says("did not start").says("unknown field `lisen`");
    home.run(&["doctor"]).await.exits(1).says("unknown field `lisen`");
    assert_eq!(home.read(".claude.json"), list);
}
