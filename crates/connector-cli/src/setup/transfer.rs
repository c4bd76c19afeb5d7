//! Carrying out a [`Plan`]: adding its servers to the service, and waiting for their builds.

use std::collections::HashMap;

use anyhow::Result;
use connector_model::{ConnectorState, Rebuild};
use serde_json::{Value, json};
use url::Url;

use super::plan::{Fate, Plan};
use crate::{
    Connection,
    api::{Api, ApiError},
    background,
    clients::{Remote, Server},
    commands::connectors::{Connector, built, trouble},
    files,
};

/// Settles the fate of each planned server. `allow` is what the guard is to let through first.
pub(super) async fn carry_out(plan: &mut Plan, to: &Connection, allow: &[String]) -> Result<()> {
    let workspace = to.workspace()?;
    let existing: Vec<Connector> = workspace.at(["connectors"]).all("connectors").await?;
    let existing: HashMap<_, _> =
        existing.into_iter().map(|it| (it.spec.name.clone(), it)).collect();
    plan.name_apart(|name, server| {
        existing.get(name).is_some_and(|connector| !is_same(connector, server))
    });
    // One that works is left as its admin has set it. One that failed gets the file's settings.
    let is_wanted = |name: &str| {
        existing.get(name).is_none_or(|connector| connector.state == ConnectorState::Failed)
    };

    let mut programs = Vec::new();
    for (name, server) in plan.servers().into_iter().filter(|(name, _)| is_wanted(name)) {
        match server {
            Server::Local(launch) if to.is_local() => programs.push(json!({
                "workspace": to.workspace_name(), "name": name,
                "command": launch.command, "args": launch.args, "env": launch.env, "cwd": launch.cwd,
            })),
            Server::Local(_) => plan.settle(&name, || {
                Fate::Skipped("only the operator can add a program, on the service's own machine".into())
            }),
            Server::Remote(_) => {}
        }
    }
    hand_over(to, &programs, allow).await?;

    for (name, server) in plan.servers().into_iter().filter(|(name, _)| is_wanted(name)) {
        match submit(&workspace, &name, &server, existing.contains_key(&name)).await {
            Err(ApiError::Problem { status, detail })
                if matches!(status.as_u16(), 400 | 409 | 422) =>
            {
                plan.settle(&name, || Fate::Failed(detail.clone()));
            }
            submitted => submitted?,
        }
    }
    for (name, server) in plan.servers() {
        let mut connector: Connector = built(&workspace, &name).await?.read()?;
        // OAuth is turned on only where it is asked for, as it shuts out keys that stand for no user.
        if matches!(&server, Server::Remote(remote) if could_sign_in(remote))
            && connector.state == ConnectorState::Failed
            && connector.error.as_ref().is_some_and(|error| error.contains("HTTP 401"))
            && connector.spec.auth.is_none()
        {
            workspace.at(["connectors", &name]).patch(&json!({ "auth": {} })).await?;
            connector = built(&workspace, &name).await?.read()?;
        }
        plan.settle(&name, || match (trouble(&connector), &connector.built) {
            (None, Some(built)) => Fate::Ready {
                is_new: is_wanted(&name),
                wants_sign_in: built.sign_in_required,
                tools: built.tool_count as u64,
            },
            (cause, _) => Fate::Failed(cause.unwrap_or("it has not been built").into()),
        });
    }
    Ok(())
}

/// As far as can be told from outside: a connector's secrets and arguments are never returned.
fn is_same(connector: &Connector, server: &Server) -> bool {
    match server {
        Server::Local(launch) => connector.command.as_ref() == Some(&launch.command),
        Server::Remote(Remote { url, .. }) => {
            Url::parse(connector.spec.url.as_deref().unwrap_or_default())
                .is_ok_and(|known| known.origin() == url.origin() && known.path() == url.path())
        }
    }
}

/// Programs and exceptions to the guard have no route: they go through the operator's own files.
async fn hand_over(to: &Connection, programs: &[Value], allow: &[String]) -> Result<()> {
    let data = to.data()?;
    let mut allowed = data.allowed_network()?;
    let new: Vec<_> = allow.iter().filter(|place| !allowed.contains(place)).cloned().collect();
    if new.is_empty() && programs.is_empty() {
        return Ok(());
    }
    allowed.extend(new);
    files::write_private(&data.allowed_network_file(), allowed.join("\n") + "\n")?;
    files::write_private(&data.inbox_file(), serde_json::to_vec(programs)?)?;
    let reloaded = background::reload(&data).await;
    if reloaded.is_err() {
        // It is gone already if the service got as far as reading it.
        let _ = std::fs::remove_file(data.inbox_file());
    }
    reloaded
}

async fn submit(
    workspace: &Api,
    name: &str,
    server: &Server,
    exists: bool,
) -> Result<(), ApiError> {
    let connectors = workspace.at(["connectors"]);
    match server {
        Server::Remote(remote) if exists => {
            _ = connectors.at([name]).patch(&options(name, remote)).await?
        }
        Server::Remote(remote) => _ = connectors.post(&options(name, remote)).await?,
        Server::Local(_) => {}
    }
    if exists {
        connectors.at([name, "rebuild"]).post(&Rebuild { pin: false }).await?;
    }
    Ok(())
}

fn options(name: &str, remote: &Remote) -> Value {
    let mut options = json!({ "name": name, "url": remote.url, "headers": remote.headers });
    if let Some(id) = &remote.client_id {
        options["auth"] = json!({ "clientId": id, "clientSecret": remote.client_secret });
    }
    if !remote.scopes.is_empty() && (remote.client_id.is_some() || could_sign_in(remote)) {
        options["auth"]["scopes"] = json!(remote.scopes);
    }
    options
}

fn could_sign_in(remote: &Remote) -> bool {
    let is_credential = |header: &String| {
        ["auth", "key", "token"].iter().any(|word| header.to_lowercase().contains(word))
    };
    !remote.headers.keys().any(is_credential)
}
