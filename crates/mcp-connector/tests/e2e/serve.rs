//! Starting, stopping and reloading the service.

use std::{os::unix::fs::PermissionsExt, sync::Arc};

use mcp_testkit::{Outcome, Server, TestTool};
use serde_json::json;

use crate::support::{Gateway, Home, until};

#[tokio::test]
async fn the_first_start_makes_private_keys_and_everything_outlives_a_restart() {
    let mut gateway = Gateway::start().await;
    for file in ["operator.key", "sealing.key"] {
        let mode = gateway.home.data_dir().join(file).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600, "{file}");
    }
    let shop = gateway.with_shop().await;
    let (agent, approver) = (gateway.key("agent").await, gateway.key("approver").await);
    let held = agent.call("shop__create_order", json!({ "productId": "mug" })).await;
    assert_eq!(held["requiresConfirmation"], true);

    gateway.restart().await;
    approver.act("approve", &held).await.ok();
    assert_eq!(agent.act("resume", &held).await.ok()["status"], "completed");
    assert_eq!(shop.calls().len(), 1);
}

#[tokio::test]
async fn supplied_keys_are_used_and_not_written_down() {
    let mut builder =
        Gateway::builder().env("MCP_CONNECTOR_OPERATOR_KEY", "an-operator-key-from-a-vault");
    let file = builder.home.write("sealing", format!("{}\r\n", "ab".repeat(32)));
    builder = builder.env("MCP_CONNECTOR_SEALING_KEY_FILE", file.to_str().unwrap());
    let gateway = builder.start().await;
    assert_eq!(
        gateway.client("an-operator-key-from-a-vault").get("").await.ok()["name"],
        "default"
    );
    assert!(
        ["operator.key", "sealing.key"].iter().all(|file| !gateway
            .home
            .data_dir()
            .join(file)
            .exists())
    );

    let mut careless = Home::new();
    careless.set_env("MCP_CONNECTOR_OPERATOR_KEY", "admin");
    careless.run(&["serve"]).await.exits(1).says("at least 16");
}

#[tokio::test]
async fn a_lost_or_wrong_sealing_key_stops_the_start_and_loses_nothing() {
    let mut gateway = Gateway::start().await;
    gateway.stop().await;
    let file = gateway.home.data_dir().join("sealing.key");
    let right = gateway.home.read(&file);

    std::fs::remove_file(&file).unwrap();
    gateway.cli(&["serve"]).await.exits(1).says("has no sealing key");
    assert!(!file.exists());
    gateway.home.write(&file, "00".repeat(32));
    gateway.cli(&["serve"]).await.exits(1).says("does not match");

    gateway.home.write(&file, right);
    gateway.restart().await;
    gateway.operator().get("").await.ok();
}

#[tokio::test]
async fn a_second_service_on_the_directory_or_the_port_leaves_the_first_alone() {
    let gateway = Gateway::start().await;
    gateway.cli(&["serve"]).await.exits(1).says("another mcp-connector is using");
    let address = gateway.url.trim_start_matches("http://");
    Home::new().run(&["serve", "--listen", address]).await.exits(1).says("cannot listen on");
    gateway.cli(&["workspaces", "show"]).await.exits(0);
}

#[tokio::test]
async fn sigterm_lets_a_write_in_flight_finish() {
    let release = Arc::new(tokio::sync::Notify::new());
    let slow = TestTool::named("send_invoice", {
        let release = release.clone();
        move |_| {
            let release = release.clone();
            Outcome::later(async move {
                release.notified().await;
                Outcome::text("sent")
            })
        }
    });
    let server = Server::builder().tool(slow).start().await.unwrap();
    let mut gateway = Gateway::start().await;
    gateway.connect(json!({ "name": "mail", "url": server.url() })).await;
    gateway.operator().allow_writes(&["mail.*"]).await;
    let agent = gateway.key("agent").await;
    let held = agent.call("mail__send_invoice", json!({})).await;
    gateway.key("approver").await.act("approve", &held).await.ok();

    let (answer, ()) = tokio::join!(agent.act("resume", &held), async {
        until("the write to arrive", async || server.calls().pop()).await;
        gateway.terminate();
        until("the drain to begin", async || gateway.log().contains("stopping").then_some(()))
            .await;
        release.notify_one();
    });
    assert_eq!(answer.ok()["output"], "sent");
    assert!(gateway.ended().await.success());
    gateway.restart().await;
    assert_eq!(gateway.operator().get("credits").await.ok()["used"], 1);
}

#[tokio::test]
async fn a_reload_takes_a_good_configuration_and_survives_a_bad_one() {
    let shop = Server::builder().tools(mcp_testkit::shop()).start().await.unwrap();
    let gateway = Gateway::builder().guarded().start().await;
    let file = gateway.home.data_dir().join("config.toml");
    let connector = format!("[connectors.shop]\nurl = '{}'", shop.url());
    for (config, problem) in [
        ("listen = ", "line 1"),
        ("lisen = 1", "unknown field `lisen`"),
        ("databaseUrl = 'sqlite:other.db'", "databaseUrl changes only with a restart"),
        ("metricsKey = 'short'", "metricsKey must be at least 16"),
        (&connector, "the connector shop"),
    ] {
        gateway.home.write(&file, config);
        gateway.cli(&["reload"]).await.exits(1).says(problem);
        assert_eq!(gateway.operator().get("/readyz").await.status, 200);
    }
    gateway.home.write(&file, format!("allowNetwork = '{}'\n{connector}", shop.address()));
    gateway.cli(&["reload"]).await.exits(0);
    assert_eq!(gateway.operator().built("shop").await["state"], "ready");
}

#[tokio::test]
async fn the_demo_works_as_it_says() {
    let mut gateway =
        Gateway::builder().guarded().config("not = [even, toml").args(&["--demo"]).start().await;
    let tour = until("the tour", async || {
        Some(gateway.stdout()).filter(|tour| tour.contains("/mcp with"))
    })
    .await;
    let script: Vec<_> = tour
        .lines()
        .filter(|line| line.starts_with("  ") && !line.contains("/console/enter"))
        .collect();
    let mut shell = tokio::process::Command::new("sh");
    let ran = shell
        .env_clear()
        .env("HOME", gateway.home.path().join("nowhere"))
        .args(["-ec", &script.join("\n")])
        .output()
        .await
        .unwrap();
    let stdout = String::from_utf8_lossy(&ran.stdout);
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    assert!(
        stdout.contains("Stoneware mug") && stdout.contains(r#""totalCents":2800"#),
        "{stdout}"
    );
    gateway.stop().await;
    assert_eq!(
        gateway.home.data_dir().read_dir().unwrap().count(),
        1,
        "only the configuration is there"
    );
}

#[tokio::test]
async fn the_demo_keeps_off_real_data_and_reuses_its_own() {
    let mut real = Gateway::start().await;
    real.stop().await;
    let directory = real.home.data_dir();
    real.cli(&["serve", "--demo", "--data-dir", directory.to_str().unwrap()])
        .await
        .exits(1)
        .says("holds real data");
    real.cli(&["serve", "--demo", "--database-url", "sqlite:x.db"])
        .await
        .exits(1)
        .says("no database URL");

    let builder = Gateway::builder();
    let directory = builder.home.data_dir();
    let mut demo =
        builder.args(&["--demo", "--data-dir", directory.to_str().unwrap()]).start().await;
    demo.restart().await;
    assert_eq!(
        demo.operator().get("calls?state=held").await.ok()["calls"].as_array().unwrap().len(),
        1
    );
}
