//! PostgreSQL goes back to an earlier copy, and access is then ended on one replica.

use anyhow::{Context, Result, ensure};
use reqwest::{Method, StatusCode};
use serde_json::json;
use tokio::{task::block_in_place, time::sleep};

use crate::{
    api::{Api, PROPAGATION, Rejected, Request},
    cluster::Cluster,
    history::Promise,
    shop,
    world::{UNLIMITED, World},
};

/// Changes that the failover loses. The replicas have then seen more versions than there are.
const LOST_CHANGES: usize = 10;

pub(crate) async fn run(cluster: &mut Cluster, world: &World) -> Result<()> {
    if cluster.postgres.is_none() {
        return Ok(());
    }
    let stopped = world.add_workspace("stopped", UNLIMITED).await?;
    let rewound = world.add_workspace("rewound", UNLIMITED).await?;
    let new_key = json!({ "name": "doomed", "role": "agent" });
    let revoked = world.api.insist(Request::post("/unlimited/keys", &new_key)).await?;
    let copy = block_in_place(|| cluster.postgres.as_ref().context("no database")?.copy())?;
    cluster.heal().await?;
    let mut lost = json!({});
    for _ in 0..LOST_CHANGES {
        lost = world.api.insist(Request::post("/rewound/keys", &new_key)).await?;
    }
    let keys = [
        ("the kill switch", stopped.name, stopped.agent_key.as_str()),
        ("a revocation", UNLIMITED, revoked["key"].as_str().context("no key")?),
        ("the loss of a key", rewound.name, lost["key"].as_str().context("no key")?),
    ];
    let replicas: Vec<_> = (0..cluster.size()).map(|replica| world.api.only(replica)).collect();
    for replica in &replicas {
        for (_, workspace, key) in keys {
            ensure!(can_read(replica, workspace, key).await?, "a read failed before the failover");
        }
    }

    block_in_place(|| cluster.postgres.as_ref().context("no database")?.restore(&copy))?;
    cluster.heal().await?;
    let switch = json!({ "killSwitch": true });
    let stop = Request { method: &Method::PATCH, ..Request::post("/stopped", &switch) };
    let path = format!("/unlimited/keys/{}", revoked["id"].as_str().context("no id")?);
    replicas[0].insist(stop).await?;
    replicas[0].insist(Request { method: &Method::DELETE, ..Request::get(&path) }).await?;
    sleep(PROPAGATION).await;
    for (number, replica) in replicas.iter().enumerate() {
        for (what, workspace, key) in keys {
            if can_read(replica, workspace, key).await? {
                let finding = format!("replica {number} ignored {what} after a failover");
                world.history.lock().find(Promise::NoAccessAfterItsEnd, finding);
            }
        }
        if !can_read(replica, UNLIMITED, &world.unlimited.agent_key).await? {
            let finding = format!("replica {number} refuses a good key after a failover");
            world.history.lock().find(Promise::NothingStuck, finding);
        }
    }
    Ok(())
}

async fn can_read(replica: &Api, workspace: &str, key: &str) -> Result<bool> {
    let path = format!("/{workspace}/calls");
    let body = json!({ "tool": format!("shop__{}", shop::READ), "arguments": { "id": "probe" } });
    match replica.insist(Request { key, ..Request::post(&path, &body) }).await {
        Ok(answer) => Ok(answer["status"] == "completed"),
        Err(error) if Rejected::is(&error, StatusCode::UNAUTHORIZED) => Ok(false),
        Err(error) => Err(error),
    }
}
