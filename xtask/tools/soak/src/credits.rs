//! Keeping the metered workspace's pool at the edge of empty.

use std::sync::atomic::Ordering::SeqCst;

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::{
    agents::Errand,
    api::{PATIENCE, PAUSE, Request},
    history::Promise,
    shop,
    world::{METERED, World},
};

pub(crate) const PLAN_CREDITS: u64 = 50;
const TOP_UP: u64 = 50;
const PATH: &str = "/metered/credits";

pub(crate) fn plan_config() -> String {
    format!("[plans.{METERED}]\nfeatures = [\"custom_mcp\"]\ncredits = {PLAN_CREDITS}\n")
}

/// Adds credits only after they have run out. Returns only with an error.
pub(crate) async fn keep_topping_up(world: &World) -> Result<()> {
    loop {
        sleep(PAUSE * 30).await;
        // A top-up would hide an overdraft, so each is preceded by a check.
        check(world).await?;
        if world.is_short.swap(false, SeqCst) {
            top_up(world).await?;
        }
    }
}

/// The agents may finish with a top-up in flight; the next one has the same key, and settles it.
async fn top_up(world: &World) -> Result<()> {
    let key = format!("after-{}", world.granted.load(SeqCst));
    let body = json!({ "amount": TOP_UP, "idempotencyKey": key });
    world.api.insist(Request::post(PATH, &body)).await?;
    world.granted.fetch_add(TOP_UP, SeqCst);
    Ok(())
}

/// Notes an overdraft, and says whether every credit has been used.
async fn check(world: &World) -> Result<bool> {
    let granted = world.granted.load(SeqCst);
    let used = world.api.insist(Request::get(PATH)).await?["used"].as_u64().context("no `used`")?;
    let mut history = world.history.lock();
    // A read whose process died before answering is free. Nothing else that ran is.
    let ran = history.calls.values().filter(|call| {
        call.workspace == METERED && call.runs > 0 && (call.is_write || !call.answers.is_empty())
    });
    let ran = ran.count() as u64;
    if used.max(ran) > granted {
        let finding = format!("{used} credits were used and {ran} calls ran, of {granted} granted");
        history.find(Promise::NoPoolOverdrawn, finding);
    }
    Ok(used >= granted)
}

/// Reads until the pool is empty, which it can be only if killed processes' credits come back.
pub(crate) async fn use_up(world: &World) -> Result<()> {
    top_up(world).await?;
    let deadline = Instant::now() + PATIENCE;
    for round in (0..).take_while(|_| Instant::now() < deadline) {
        let is_empty = check(world).await?;
        let read = async |n| {
            let id = format!("last-{round}-{n}");
            Errand::new(world, &world.metered, id, shop::READ, "prompt").call().await
        };
        try_join_all((0..8).map(read)).await?;
        if is_empty {
            return check(world).await.map(drop);
        }
        sleep(PAUSE).await;
    }
    world.history.lock().find(Promise::NothingStuck, "leased credits never came back".into());
    Ok(())
}
