//! Builds that hang.

use connector_service::{
    ConnectorState, Workspace,
    limits::{MAX_JOBS, MAX_WORKSPACE_JOBS, RESERVED_JOBS},
};
use serde_json::json;

use crate::{
    rig::{Rig, built, from},
    servers::server,
};

async fn with_hanging_builds(rig: &Rig, name: &str, builds: usize) -> Workspace {
    let workspace = rig.add_workspace(name).await;
    for n in 0..builds {
        let spec = json!({ "name": format!("c{n}"), "url": server(&format!("hang={name}")) });
        workspace.add_connector(from(spec)).await.unwrap();
    }
    workspace
}

#[tokio::test]
async fn workspaces_whose_servers_hang_leave_room_for_the_others() {
    let rig = Rig::new().await;
    let barrier = &rig.servers.barrier;
    with_hanging_builds(&rig, "first", 2 * MAX_JOBS).await;
    barrier.until("its share", |now| now.waiting.len() == MAX_WORKSPACE_JOBS).await;
    for name in ["second", "third", "fourth", "fifth"] {
        with_hanging_builds(&rig, name, MAX_WORKSPACE_JOBS + 1).await;
    }
    assert_eq!(rig.connect(json!({ "url": server("") })).await.state, ConnectorState::Ready);
    let tally = barrier.tally();
    assert_eq!(tally.most_of_one_name, MAX_WORKSPACE_JOBS);
    assert!(tally.most_at_once <= MAX_JOBS - RESERVED_JOBS + 4, "{}", tally.most_at_once);
}

#[tokio::test]
async fn builds_past_the_limit_wait_and_then_run() {
    let rig = Rig::new().await;
    let barrier = &rig.servers.barrier;
    let mut workspaces = Vec::new();
    for n in 0..2 * MAX_JOBS {
        workspaces.push(with_hanging_builds(&rig, &format!("w{n}"), 1).await);
    }
    barrier.until("the room to fill", |now| now.waiting.len() >= MAX_JOBS).await;
    barrier.open();
    for workspace in workspaces {
        assert_eq!(built(&workspace, "c0").await.state, ConnectorState::Ready);
    }
    assert_eq!(barrier.tally().most_at_once, MAX_JOBS);
}
