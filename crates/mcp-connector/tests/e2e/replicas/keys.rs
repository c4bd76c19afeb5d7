use super::{a_second, order, replicas};
use crate::support::{postgres::SEALING_KEY, until};

const VARIABLE: &str = "MCP_CONNECTOR_SEALING_KEY";

#[tokio::test]
#[ignore = "needs PostgreSQL: cargo xtask interop"]
async fn the_sealing_key_is_rotated_while_replicas_roll() {
    let [mut a, mut b] = replicas("").await;
    let _shop = a.with_shop().await;
    let agent = a.key("agent").await;
    let held = order(&agent).await;
    a.cli(&["database", "rotate-key"]).await.exits(1).says("new-key");
    let new = a.cli(&["database", "new-key"]).await.exits(0).stdout;

    let both = format!("{},{SEALING_KEY}", new.trim());
    a.home.set_env(VARIABLE, &both);
    a.restart().await;
    a.cli(&["database", "rotate-key"]).await.exits(1).says("does not have the new sealing key");
    b.home.set_env(VARIABLE, &both);
    b.restart().await;
    // PostgreSQL takes a moment to notice that a process has gone.
    until("the rotation", async || {
        (a.cli(&["database", "rotate-key"]).await.code == 0).then_some(())
    })
    .await;
    a.key("approver").await.act("approve", &held).await.ok();

    b.stop().await;
    b.home.set_env(VARIABLE, SEALING_KEY);
    b.cli(&["serve"]).await.exits(1).says("does not match");
    b.home.set_env(VARIABLE, &new);
    b.restart().await;
    a_second().await;
    assert_eq!(b.also(&agent).act("resume", &held).await.ok()["status"], "completed");
}
