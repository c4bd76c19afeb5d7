//! Adding a connector, and changing the settings that a form can hold.

use connector_service::{AuthScope, ConnectorPatch, ConnectorView, Error, Right};
use maud::{Markup, html};
use serde_json::{Map, Value, json};

use crate::{
    Page,
    frame::{Section, back, heading},
    visit::{Visit, go},
    widgets::field,
};

const OAUTH: [(&str, &str); 3] =
    [("", "Off"), ("app", "One account, for every agent"), ("user", "Each user's own account")];
const APPROVAL: [(&str, &str); 3] = [
    ("never", "Run at once"),
    ("once", "Ask the first time in each session"),
    ("always", "Ask every time"),
];

/// What a connector has now, by field.
fn stored(connector: Option<&ConnectorView>, name: &str) -> String {
    let Some(ConnectorView { spec, .. }) = connector else { return String::new() };
    match name {
        "url" => spec.url.clone().unwrap_or_default(),
        "description" => spec.description.clone(),
        "approval" => json!(spec.approval).as_str().unwrap_or("rules").into(),
        "oauth" => match spec.auth.as_ref().map(|auth| auth.scope()) {
            Some(AuthScope::App) => "app".into(),
            Some(AuthScope::User) => "user".into(),
            None => String::new(),
        },
        _ => String::new(),
    }
}

fn select(name: &str, options: &[(&str, &str)], chosen: &str) -> Markup {
    html! {
        select name=(name) {
            @for (value, label) in options { option value=(value) selected[*value == chosen] { (label) } }
            @if !chosen.is_empty() && options.iter().all(|(value, _)| *value != chosen) {
                option value=(chosen) selected { "As it is set now (" (chosen) ")" }
            }
        }
    }
}

/// A refused form comes back as it was typed, less its token.
fn fields(visit: &Visit, connector: Option<&ConnectorView>) -> Markup {
    let shown = |name| match visit.problem {
        Some(_) => visit.form.get(name).to_owned(),
        None => stored(connector, name),
    };
    let has_token = connector.is_some_and(|connector| connector.has_token);
    let (url_hint, token_hint) = (
        if connector.is_some() {
            "A new URL clears what was set for its tools; a new host, its secrets too."
        } else {
            ""
        },
        if has_token {
            "Leave this empty to keep the present token."
        } else {
            "Optional. It is stored sealed and never shown again."
        },
    );
    html! {
        @if connector.is_none_or(|connector| connector.command.is_none()) {
            (field("Server URL", url_hint, html! {
                input type="url" name="url" value=(shown("url")) placeholder="https://mcp.example.com/mcp"
                    required autofocus[connector.is_none()];
            }))
            @if connector.is_none() {
                (field("Name", "In lower case. Agents see its tools as name__tool.", html! {
                    input name="name" value=(shown("name")) placeholder="custom_mcp" autocapitalize="off" spellcheck="false";
                }))
            }
            (field("Token", token_hint, html! { input type="password" name="token" autocomplete="new-password"; }))
            @if has_token { label.check { input type="checkbox" name="forget"; "Remove the token" } }
            (field("OAuth", "For a server that wants a sign-in in place of a token.", select("oauth", &OAUTH, &shown("oauth"))))
        }
        (field("Description", "Tells the agent what this connector is good for.", html! {
            textarea name="description" rows="2" { (shown("description")) }
        }))
        (field("Reads", "Writes always wait for a person.", select("approval", &APPROVAL, &shown("approval"))))
    }
}

/// The settings that the form changes. Those that it does not show stay as they are.
fn changes(visit: &Visit, connector: Option<&ConnectorView>) -> Map<String, Value> {
    let mut changes = Map::new();
    for name in ["name", "url", "description", "approval", "oauth", "token"] {
        let typed = visit.form.all(name).next().map(|typed| typed.trim().replace("\r\n", "\n"));
        let Some(typed) = typed.filter(|typed| *typed != stored(connector, name)) else { continue };
        match name {
            "oauth" if typed.is_empty() => changes.insert("auth".into(), Value::Null),
            "oauth" => changes.insert("auth".into(), json!({ "scope": typed })),
            _ => changes.insert(name.into(), typed.into()),
        };
    }
    if visit.form.filled("forget").is_some() {
        changes.entry("token").or_insert(Value::Null);
    }
    changes
}

pub(crate) async fn new(visit: Visit) -> Page {
    visit.member.caller.require(Right::Manage)?;
    let content = html! {
        (back(&visit.href("connectors"), "Connectors"))
        (heading("Add a connector", "Reads work as soon as it is built. Writes stay off until you allow them.", html! {}))
        form.card.padded.stack.narrow method="post" {
            (visit.action("add"))
            (fields(&visit, None))
            div.actions { button.primary { "Add and build" } }
        }
    };
    visit.page(Section::Connectors, "Add a connector", content).await
}

pub(crate) async fn add(visit: Visit) -> Page {
    let added = match serde_json::from_value(changes(&visit, None).into()) {
        Ok(spec) => visit.workspace.add_connector(spec).await,
        Err(error) => Err(Error::malformed(error)),
    };
    match added {
        Ok(connector) => go(&visit.href_of("connectors", connector.spec.name())),
        Err(error) => new(visit.refused(error)).await,
    }
}

pub(crate) async fn edit(visit: Visit) -> Page {
    let (name, own_page) = (&visit.name, visit.href_of("connectors", &visit.name));
    let connector = visit.workspace.connector(name)?;
    let title = format!("Edit {name}");
    let content = html! {
        (back(&own_page, name))
        (heading(&title, "Headers, provided arguments and rules are set through the API or the config file.", html! {}))
        form.card.padded.stack.narrow method="post" {
            (visit.action("save"))
            (fields(&visit, Some(&connector)))
            div.actions { button.primary { "Save" } }
        }
        form.card.row.narrow method="post" action=(own_page) data-confirm={ "Delete " (name) "?" } {
            (visit.action("delete"))
            div.grow { strong { "Delete this connector" } p.muted { "Its secrets and waiting calls go with it." } }
            button.danger { "Delete" }
        }
    };
    visit.page(Section::Connectors, &title, content).await
}

pub(crate) async fn save(visit: Visit) -> Page {
    let patch = ConnectorPatch(changes(&visit, Some(&visit.workspace.connector(&visit.name)?)));
    match visit.workspace.update_connector(&visit.name, patch).await {
        Ok(_) => go(&visit.href_of("connectors", &visit.name)),
        Err(error) => edit(visit.refused(error)).await,
    }
}
