//! The console in a real browser, which `xtask/peers/console.ts` drives.

use std::process::Stdio;

use mcp_testkit::{Outcome, Server, TestTool, peers};
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use crate::support::Gateway;

const MARKUP: &str = "<img src=x onerror=alert(1)>\u{202e}gpj.exe\u{1b}[2J\u{200b}";

fn send_message(description: &str) -> TestTool {
    let schema = json!({ "type": "object", "properties": { "tenant": { "type": "string" } } });
    let tool = json!({ "name": "send_message", "description": description, "inputSchema": schema });
    TestTool::new(tool, |_| Outcome::failure(MARKUP))
}

fn create_booking() -> TestTool {
    let properties = json!({
        "guests": { "type": "integer", "title": "Guests", "minimum": 1 },
        "room": { "type": "string", "title": "Room", "enum": ["hall", "terrace"] },
    });
    let schema = json!({ "type": "object", "properties": properties, "required": ["guests"] });
    TestTool::named("create_booking", move |call| match &call.answer {
        Some(answer) => Outcome::json(answer),
        None => Outcome::Ask(json!({ "message": "For how many?", "requestedSchema": schema })),
    })
}

#[tokio::test]
#[ignore = "needs a browser; run cargo xtask interop"]
async fn a_person_goes_from_the_first_sign_in_to_the_kill_switch() {
    let gateway = Gateway::start().await;
    let shop = Server::builder().tools(mcp_testkit::shop()).bearer("shop-token");
    let shop = shop.start().await.unwrap();
    let odd = Server::builder().tools([
        send_message(&format!("Send a message to the team. {MARKUP}")),
        create_booking(),
        TestTool::named("<img src=x onerror=alert(1)>\u{202e}", |_| Outcome::text("")),
    ]);
    let odd = odd.start().await.unwrap();
    let operator = gateway.operator();
    let owner = json!({ "email": "owner@example.com", "role": "owner" });
    let given = json!({
        "url": gateway.url,
        "link": operator.post("members", owner).await.ok()["link"],
        "operator": operator.key,
        "shop": shop.url(),
        "odd": odd.url(),
        "markup": MARKUP,
    });

    let mut script = Command::new(peers::dir().join("node/bin/node"));
    script.arg(peers::dir().join("console.ts")).arg(given.to_string());
    let mut script = script.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut wishes = BufReader::new(script.stdout.take().unwrap()).lines();
    while let Some(wish) = wishes.next_line().await.unwrap() {
        assert_eq!(wish, "change the tools");
        odd.put_tool(send_message("Send a message to everyone. <img src=y onerror=alert(1)>!"));
        operator.post("connectors/odd/changes/check", json!({})).await.ok();
    }
    assert!(script.wait().await.unwrap().success());

    let calls = shop.calls();
    let orders: Vec<_> = calls.iter().filter(|call| call.name == "create_order").collect();
    assert_eq!(orders.len(), 1, "only the write that was approved and not stopped ran");
    assert_eq!(orders[0].argument("quantity"), 2);
}
