//! Pairs of agents that ask for the same write at the same time, and each want it run.

use std::sync::atomic::Ordering::SeqCst;

use anyhow::Result;
use futures_util::future::try_join_all;
use reqwest::StatusCode;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::{
    api::{PATIENCE, PAUSE, Rejected, Request},
    history::{Promise, Twins},
    shop,
    world::World,
};

/// What the requests of a pair differ in.
#[derive(Debug, Clone, Copy)]
enum Difference {
    CallId,
    Key,
    Session,
    /// Either may be taken for a retry of the other, but then only one may hear of the run.
    Nothing,
}

pub(crate) async fn run(world: &World) -> Result<()> {
    let pairs = async |difference| {
        for turn in (0..).take_while(|_| !world.is_calm.load(SeqCst)) {
            let id = format!("twins-{difference:?}-{turn}");
            world.history.lock().twins.insert(id.clone(), Twins::default());
            tokio::try_join!(twin(world, &id, difference, 0), twin(world, &id, difference, 1))?;
            sleep(PAUSE * 5).await;
        }
        anyhow::Ok(())
    };
    let all = [Difference::CallId, Difference::Key, Difference::Session, Difference::Nothing];
    try_join_all(all.map(pairs)).await.map(drop)
}

/// Repeats the request, as a model does, until it hears of an outcome.
async fn twin(world: &World, id: &str, difference: Difference, number: usize) -> Result<()> {
    let arguments = json!({ "id": id, "manner": "slow" });
    let mut body = json!({ "tool": format!("shop__{}", shop::WRITE), "arguments": arguments });
    let mut key = &world.twins.agent_key;
    match difference {
        Difference::CallId => body["callId"] = format!("{id}-{number}").into(),
        Difference::Session => body["sessionId"] = number.to_string().into(),
        Difference::Key if number == 1 => key = &world.twins.second_agent_key,
        Difference::Key | Difference::Nothing => {}
    }
    let mut deadline = Instant::now() + PATIENCE;
    while Instant::now() < deadline {
        let request = Request { key, ..Request::post("/twins/calls", &body) };
        let answer = world.api.attempt(request).await?.unwrap_or_default();
        match (answer["status"].as_str(), answer["confirmation"]["state"].as_str()) {
            (Some("completed"), _) => {
                world.history.lock().twins.entry(id.into()).or_default().completions += 1;
                return Ok(());
            }
            (_, Some("finished" | "outcomeUnknown")) => return Ok(()),
            (_, Some("held")) => approve(world, id, &answer).await?,
            _ => sleep(PAUSE * 3).await,
        }
        if !world.is_calm.load(SeqCst) {
            deadline = Instant::now() + PATIENCE;
        }
    }
    world.history.lock().find(Promise::NothingStuck, format!("{id} never ended"));
    Ok(())
}

async fn approve(world: &World, id: &str, held: &Value) -> Result<()> {
    let call_id = held["callId"].as_str().unwrap_or_default();
    world.history.lock().twins.entry(id.into()).or_default().approved.insert(call_id.into());
    let (path, body) = (format!("/twins/calls/{call_id}/approve"), json!({}));
    let request = Request { key: &world.twins.approver_key, ..Request::post(&path, &body) };
    match world.api.attempt(request).await {
        // The other agent of the pair has had it approved, and has run it.
        Err(error) if Rejected::is(&error, StatusCode::CONFLICT) => Ok(()),
        done => done.map(drop),
    }
}
