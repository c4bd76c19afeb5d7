//! The month ends while reads are in flight, on one replica before the others, and is then undone.

use std::path::Path;

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use jiff::{SignedDuration, Timestamp};
use metering::Period;
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::{
    api::{Api, PATIENCE, PAUSE, Request},
    cluster::Cluster,
    credits::PLAN_CREDITS,
    history::Promise,
    shop,
    world::{METERED, Workspace, World},
};

const TOP_UP: u64 = 50;
const FIRST_MONTH: u64 = PLAN_CREDITS + TOP_UP;
const BOTH_MONTHS: u64 = FIRST_MONTH + PLAN_CREDITS;
/// All these reads have one id, under which the server counts them.
const ID: &str = "month-end";
const CREDITS: &str = "/monthly/credits";

pub(crate) async fn run(cluster: &mut Cluster, world: &World, faketime: &Path) -> Result<()> {
    cluster.fake_clocks(faketime).await?;
    let monthly = &world.add_workspace("monthly", METERED).await?;
    world.api.insist(Request::post(CREDITS, &json!({ "amount": TOP_UP }))).await?;
    let runs = || u64::from(world.history.lock().call(ID).runs);
    let now = Timestamp::now();
    let next_month = Period::of(now).next();
    let ahead = now.duration_until(next_month.start()) + SignedDuration::from_secs(1);
    let early = world.api.only(0);

    let in_flight = reads(&world.api, monthly, FIRST_MONTH, "very slow");
    let month_ends = async {
        // Past the plan's credits, what is in flight is paid for with top-ups.
        let deadline = Instant::now() + PATIENCE;
        while runs() < PLAN_CREDITS + TOP_UP / 2 && Instant::now() < deadline {
            sleep(PAUSE / 10).await;
        }
        cluster.set_clock(0, ahead)?;
        reads(&early, monthly, 1, "prompt").await
    };
    tokio::try_join!(in_flight, month_ends)?;
    let period = early.insist(Request::get(CREDITS)).await?["period"].take();
    ensure!(period == next_month.to_string(), "the clock did not move: it is still {period}");

    // First the replicas disagree, then all go back, and then all go on.
    reads(&world.api, monthly, BOTH_MONTHS, "prompt").await?;
    for offset in [SignedDuration::ZERO, ahead] {
        (0..cluster.size()).try_for_each(|replica| cluster.set_clock(replica, offset))?;
        use_up(world, monthly).await?;
    }
    let finding = format!("{} reads ran on {BOTH_MONTHS} credits", runs());
    match runs() {
        BOTH_MONTHS => {}
        ..BOTH_MONTHS => world.history.lock().find(Promise::NothingStuck, finding),
        _ => world.history.lock().find(Promise::NoTopUpSpentTwice, finding),
    }
    Ok(())
}

/// Reads until the month's credits are gone, and idle ones have had time to come back.
async fn use_up(world: &World, workspace: &Workspace) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    let mut last_seen_left = Instant::now();
    while last_seen_left.elapsed() < PAUSE * 40 && Instant::now() < deadline {
        reads(&world.api, workspace, 8, "prompt").await?;
        if world.api.insist(Request::get(CREDITS)).await?["remaining"] != 0 {
            last_seen_left = Instant::now();
        }
        sleep(PAUSE).await;
    }
    Ok(())
}

async fn reads(api: &Api, workspace: &Workspace, count: u64, manner: &str) -> Result<()> {
    let arguments = json!({ "id": ID, "manner": manner });
    let body = json!({ "tool": format!("shop__{}", shop::READ), "arguments": arguments });
    let request = Request { key: &workspace.agent_key, ..Request::post("/monthly/calls", &body) };
    try_join_all((0..count).map(|_| api.attempt(request))).await.map(drop)
}
