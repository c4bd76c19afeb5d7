//! `doctor`: the usual reasons why calls do not get through, or get through ungated.

use std::{os::unix::fs::PermissionsExt, path::Path};

use anyhow::Result;
use serde_json::{Value, json};

use crate::{
    Connection, DataDir, Exit,
    api::Api,
    clients::{self, ClientFile},
    commands::{tools::tools_of, values::text},
    files, terminal,
};

#[derive(Default)]
struct Findings(Vec<Value>);

impl Findings {
    fn add(&mut self, level: &str, about: &str, message: impl ToString) {
        self.0.push(json!({ "level": level, "about": about, "message": message.to_string() }));
    }

    fn ok(&mut self, about: &str, message: impl ToString) {
        self.add("ok", about, message);
    }

    fn warn_if(&mut self, holds: bool, about: &str, message: impl ToString) {
        if holds {
            self.add("warning", about, message);
        }
    }

    fn fault_if(&mut self, holds: bool, about: &str, message: impl ToString) {
        if holds {
            self.add("fault", about, message);
        }
    }

    /// A check that cannot be made is a fault.
    fn attempt<T>(&mut self, about: &str, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.add("fault", about, format!("{error:#}"))).ok()
    }
}

/// `config` is the outcome of reading the service's configuration, which this crate cannot do.
pub(crate) async fn doctor(to: &Connection, config: Result<()>) -> Result<Exit> {
    let mut found = Findings::default();
    if to.is_local() {
        found.attempt("configuration", config);
        check_files(&to.data()?, &mut found);
    }
    let service = check_service(to, &mut found).await;
    if found.attempt("service", service).is_some() {
        let workspace = check_workspace(to, &mut found).await;
        found.attempt("workspace", workspace);
        let agent = check_agent_key(to, &mut found).await;
        found.attempt("agent key", agent);
    }
    for path in clients::installed(&std::env::current_dir()?)? {
        if let Some(file) = found.attempt("client", ClientFile::read(&path)) {
            check_client(&file, &mut found);
        }
    }
    let columns = [("", "/level"), ("CHECK", "/about"), ("FINDING", "/message")];
    to.output().list("findings", &found.0, &columns, "")?;
    Ok(if found.0.iter().any(|finding| finding["level"] == "fault") {
        Exit::Failed
    } else {
        Exit::Success
    })
}

fn check_files(data: &DataDir, found: &mut Findings) {
    let is_silent =
        data.agent_key_file().exists() && data.running().is_some_and(|running| !running.notifies);
    let silent = "held calls raise none; install notify-send, then stop and start the service from your desktop";
    found.warn_if(is_silent, "notifications", silent);
    for file in [data.operator_key_file(), data.sealing_key_file(), data.agent_key_file()] {
        let is_exposed = file.metadata().is_ok_and(|about| about.permissions().mode() & 0o077 != 0);
        found.fault_if(
            is_exposed,
            "keys",
            format!("others can read it: chmod 600 {}", file.display()),
        );
    }
}

async fn check_service(to: &Connection, found: &mut Findings) -> Result<()> {
    let service = to.service()?;
    service.at(["readyz"]).text().await?;
    found.ok("service", format!("ready on {}", service.url()));
    let version = service.at(["openapi.json"]).get().await?["info"]["version"].take();
    let ours = env!("CARGO_PKG_VERSION");
    found.warn_if(
        version != ours,
        "service",
        format!("it is version {}, and this is {ours}", text(&version)),
    );
    Ok(())
}

async fn check_workspace(to: &Connection, found: &mut Findings) -> Result<()> {
    let workspace = to.workspace()?;
    let settings = workspace.get().await?;
    found.ok(
        "workspace",
        format!("{}, on the plan {}", text(&settings["name"]), text(&settings["plan"])),
    );
    found.fault_if(
        settings["killSwitch"] == true,
        "workspace",
        "the kill switch is on: mcp-connector kill-switch off",
    );
    found.warn_if(
        settings["agentWrites"] != true,
        "writes",
        "every write is refused: mcp-connector writes on",
    );
    let answers_only = "the mode refuses every write: mcp-connector workspaces change --mode auto";
    found.warn_if(settings["mode"] != "auto", "writes", answers_only);
    let credits = workspace.at(["credits"]).get().await?;
    found.fault_if(
        credits["remaining"] == 0,
        "credits",
        "none are left: mcp-connector credits --top-up AMOUNT",
    );

    let members = workspace.at(["members"]).list("members", None).await?;
    let nobody =
        members.iter().all(|member| member["role"] == "agent" || member["hasPassword"] != true);
    found.warn_if(
        nobody,
        "members",
        "nobody can decide calls in the console: mcp-connector members add EMAIL, or members link EMAIL",
    );
    let held = workspace.at(["calls"]).query("state", Some("held")).list("calls", Some(1)).await?;
    found.warn_if(!held.is_empty(), "calls", "some wait for a person in the console");

    let connectors = workspace.at(["connectors"]).list("connectors", None).await?;
    found.warn_if(connectors.is_empty(), "connectors", "there are none: mcp-connector init");
    for connector in &connectors {
        check_connector(&workspace, connector, found).await?;
    }
    Ok(())
}

async fn check_connector(workspace: &Api, connector: &Value, found: &mut Findings) -> Result<()> {
    let name = text(&connector["name"]);
    if connector["state"] == "failed" {
        found.add(
            "fault",
            name,
            format!("{}; then: mcp-connector connectors rebuild {name}", text(&connector["error"])),
        );
        return Ok(());
    }
    let tools = tools_of(workspace, name, None).await?;
    found.ok(name, format!("{}; tools: {}", text(&connector["state"]), tools.len()));
    found.fault_if(
        connector["health"]["healthy"] == false,
        name,
        text(&connector["health"]["lastError"]),
    );
    let sign_in = format!(
        "its server wants each user to sign in, if you have not: mcp-connector login {name}"
    );
    found.warn_if(connector["signInRequired"] == true && tools.is_empty(), name, sign_in);
    let changed = connector["pendingChanges"].as_u64().unwrap_or(0);
    found.warn_if(
        changed > 0,
        name,
        format!("its server has changed its tools: mcp-connector connectors diff {name}"),
    );
    let count = |wanted: fn(&Value) -> bool| {
        tools.iter().filter(|tool| tool["enabled"] == true && wanted(tool)).count()
    };
    let unclassified = count(|tool| tool["class"] == "unclassified");
    let review = format!(
        "{unclassified} unclassified, and gated as writes: mcp-connector tools review {name}"
    );
    found.warn_if(unclassified > 0, name, review);
    let unlisted = count(|tool| tool["class"] != "read" && tool["allowListed"] != true);
    found.warn_if(
        unlisted > 0,
        name,
        format!("{unlisted} not on the allow list: mcp-connector writes allow '{name}.*'"),
    );
    Ok(())
}

async fn check_agent_key(to: &Connection, found: &mut Findings) -> Result<()> {
    let Some(key) = files::read_if_present(&to.data()?.agent_key_file())?.filter(|_| to.is_local())
    else {
        return Ok(());
    };
    match to.service()?.with_key(&key)?.at(["v1", "workspaces"]).get().await {
        Ok(_) => found.ok("agent key", "your clients' key works"),
        Err(error) => found.add("fault", "agent key", format!("{error}: mcp-connector init")),
    }
    Ok(())
}

fn check_client(file: &ClientFile, found: &mut Findings) {
    let path = file.path().display();
    let (ours, others): (Vec<_>, Vec<_>) = file
        .entries()
        .into_iter()
        .filter(|entry| !entry.disabled)
        .partition(|entry| entry.is_ours());
    if let Some(entry) = ours.first() {
        let program = Path::new(text(&entry.definition["command"]));
        if program.is_absolute() && !program.exists() {
            found.add(
                "fault",
                "client",
                format!(
                    "{path} starts {}, which is gone; correct the path there",
                    program.display()
                ),
            );
        } else {
            found.ok("client", format!("{path} uses the gateway"));
        }
    }
    let names = terminal::cell(&others.iter().map(|entry| entry.name.as_str()).collect());
    found.warn_if(
        !others.is_empty(),
        "client",
        format!("{path} reaches {names} without the gateway: mcp-connector init"),
    );
}
