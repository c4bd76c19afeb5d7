//! The `database` commands, and what a start does with the database that it finds.

use std::fs;

use serde_json::{Value, json};

use crate::support::{
    Builder, Gateway, Home, Rest,
    postgres::{SEALING_KEY, new_database},
};

async fn approved_order(gateway: &Gateway, agent: &Rest) -> Value {
    let call =
        json!({ "tool": "shop__create_order", "arguments": { "productId": "mug" }, "callId": "w" });
    agent.post("calls", call.clone()).await.ok();
    gateway.key("approver").await.act("approve", &call).await.ok();
    call
}

async fn used(gateway: &Gateway) -> Value {
    gateway.operator().get("credits").await.ok()["used"].take()
}

/// Backs `source` up while it serves, and restores that for `target`.
async fn back_up_and_restore(source: Gateway, target: Builder) {
    let shop = source.with_shop().await;
    let agent = source.key("agent").await;
    let call = approved_order(&source, &agent).await;
    let later = json!({ "tool": "shop__create_order", "arguments": { "productId": "mug", "quantity": 2 }, "callId": "h" });
    assert_eq!(agent.post("calls", later.clone()).await.ok()["requiresConfirmation"], true);
    agent.call("shop__list_products", json!({})).await;
    source.cli(&["database", "backup", "backup.db"]).await.exits(0).says("sealing key");
    source.cli(&["database", "backup", "backup.db"]).await.exits(1).says("already holds data");
    assert_eq!(agent.post("calls", call.clone()).await.ok()["status"], "completed");
    source.key("approver").await.act("approve", &later).await.ok();
    assert_eq!(agent.post("calls", later.clone()).await.ok()["status"], "completed");

    let file = source.home.path().join("backup.db");
    let restore = ["database", "restore", file.to_str().unwrap()];
    target.home.run(&restore).await.exits(0);
    target.home.run(&restore).await.exits(1).says("already holds data");
    target.home.run(&["serve"]).await.exits(1).says("put its key back");
    let key = source.home.read(source.home.data_dir().join("sealing.key"));
    let restored = target.env("MCP_CONNECTOR_SEALING_KEY", &key).start().await;
    assert_eq!(used(&restored).await, 1);
    // The backup has one call as held and one as approved, and both have run since.
    restored.key("approver").await.act("approve", &later).await.problem(409);
    for call in [later, call] {
        let answer = restored.also(&agent).post("calls", call).await.ok();
        assert_eq!(answer["status"], "outcomeUnknown");
        assert!(answer["reason"].as_str().unwrap().contains("restored from a backup"), "{answer}");
    }
    assert_eq!(shop.calls().len(), 3);
}

async fn on_postgres() -> Builder {
    Gateway::builder().env("MCP_CONNECTOR_DATABASE_URL", &new_database().await)
}

#[tokio::test]
async fn a_restored_backup_has_the_ledger_and_runs_no_write_again() {
    back_up_and_restore(Gateway::start().await, Gateway::builder()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: cargo xtask interop"]
async fn a_restored_backup_has_the_ledger_and_runs_no_write_again_on_postgres() {
    back_up_and_restore(on_postgres().await.start().await, on_postgres().await).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: cargo xtask interop"]
async fn sqlite_data_moves_to_postgres() {
    let (mut gateway, database) = (Gateway::start().await, new_database().await);
    let _shop = gateway.with_shop().await;
    let agent = gateway.key("agent").await;
    let call = approved_order(&gateway, &agent).await;
    let command = ["database", "move", "--database-url", &database];
    gateway.cli(&command).await.exits(1).says("another mcp-connector is using");
    agent.call("shop__list_products", json!({})).await;
    gateway.kill().await;
    gateway.cli(&command).await.exits(0);
    gateway.cli(&["serve"]).await.exits(1).says("was moved");
    gateway.home.set_env("MCP_CONNECTOR_DATABASE_URL", &database);
    gateway.restart().await;
    assert_eq!(agent.post("calls", call).await.ok()["status"], "completed");
    assert_eq!(used(&gateway).await, 2);
}

#[tokio::test]
async fn the_stored_sealing_key_is_rotated_and_the_old_one_kept_for_backups() {
    let mut gateway = Gateway::start().await;
    let _shop = gateway.with_shop().await;
    let file = gateway.home.data_dir().join("sealing.key");
    let old = gateway.home.read(&file);
    gateway.cli(&["database", "rotate-key"]).await.exits(1).says("another mcp-connector is using");
    gateway.restart().await;
    gateway.stop().await;
    gateway.cli(&["database", "rotate-key"]).await.exits(0).says(".retired");
    assert!(!gateway.home.read(&file).contains(&old));
    let mut files = fs::read_dir(gateway.home.data_dir()).unwrap().map(|file| file.unwrap().path());
    assert_eq!(
        gateway.home.read(files.find(|path| path.extension() == Some("retired".as_ref())).unwrap()),
        old
    );
    gateway.restart().await;
    assert_eq!(
        gateway.operator().call("shop__list_products", json!({})).await["status"],
        "completed"
    );
}

#[cfg(unix)]
#[tokio::test]
#[ignore = "needs root: cargo xtask interop"]
async fn files_that_root_makes_belong_to_the_data_directorys_owner() {
    use std::os::unix::fs::{MetadataExt, chown};
    const SERVICE: u32 = 65_534;
    let mut source = Gateway::start().await;
    source.stop().await;
    source.cli(&["database", "backup", "backup.db"]).await.exits(0);
    let (home, backup) = (Home::new(), source.home.path().join("backup.db"));
    let key = source.home.read(source.home.data_dir().join("sealing.key"));
    home.write(home.data_dir().join("sealing.key"), key);
    chown(home.data_dir(), Some(SERVICE), Some(SERVICE)).unwrap();
    home.run(&["database", "restore", backup.to_str().unwrap()]).await.exits(0);
    home.run(&["database", "rotate-key"]).await.exits(0);
    for file in fs::read_dir(home.data_dir()).unwrap().map(Result::unwrap) {
        assert_eq!(file.metadata().unwrap().uid(), SERVICE, "{file:?}");
    }
}

#[tokio::test]
async fn mistakes_are_named_and_change_nothing() {
    let home = Home::new();
    home.write("notes.txt", "This is not a database. ".repeat(100));
    for (command, cause) in [
        (&["backup", "copy.db"][..], "there is no mcp-connector database"),
        (&["restore", "missing.db"], "there is no mcp-connector database"),
        (&["restore", "notes.txt"], "not a database"),
        (&["move"], "--database-url"),
        (&["move", "--database-url", "mysql://db"], "postgres://"),
        (&["rotate-key"], "sealing.key"),
    ] {
        home.run(&[&["database"], command].concat()).await.exits(1).says(cause);
    }
    assert!(!home.path().join("copy.db").exists());
    assert_eq!(fs::read(home.data_dir().join("store.db")).unwrap_or_default(), b"");
}

/// `format-1.db` is a backup of a service that had two reads and a confirmed write made on the
/// sample shop, with the agent's key that lies beside it. It stands for every database of that
/// format, so once that is released it must never be made again.
async fn assert_first_format_is_read(target: Builder) {
    let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/format-1.db");
    target.home.run(&["database", "restore", stored]).await.exits(0);
    // Guarded, because the shop's port is no longer ours.
    let gateway = target.env("MCP_CONNECTOR_SEALING_KEY", SEALING_KEY).guarded().start().await;
    let operator = gateway.operator();
    assert_eq!(operator.get("").await.ok()["writeAllowList"], json!(["shop.create_order"]));
    assert_eq!(operator.get("connectors/shop").await.ok()["state"], "ready");
    assert_eq!(operator.get("connectors/shop").await.ok()["servesResourcesAndPrompts"], false);
    assert_eq!(
        operator.get("connectors/shop/tools").await.ok()["tools"].as_array().unwrap().len(),
        5
    );
    assert_eq!(operator.get("members").await.ok()["members"][0]["email"], "owner@example.com");
    let usage = operator.get("usage?outcome=completed").await.ok();
    assert_eq!(usage["usage"][0]["credits"], 3);
    let ledger = operator.get("ledger?callId=order&outcome=completed").await.ok();
    assert_eq!(ledger["entries"][0]["tool"], "shop__create_order");

    let agent = gateway.client(fs::read_to_string(format!("{stored}.agent")).unwrap().trim());
    let call = json!({ "tool": "shop__create_order", "arguments": { "productId": "mug" }, "callId": "order" });
    assert_eq!(agent.post("calls", call).await.ok()["output"]["orderId"], 1);
}

#[tokio::test]
async fn a_database_of_the_first_format_is_read() {
    assert_first_format_is_read(Gateway::builder()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: cargo xtask interop"]
async fn a_database_of_the_first_format_is_read_on_postgres() {
    assert_first_format_is_read(on_postgres().await).await;
}
