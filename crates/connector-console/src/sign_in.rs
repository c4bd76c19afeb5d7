//! The pages before a session: signing in, choosing a password, and asking for a link.

use axum::{
    Router,
    extract::State,
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use connector_service::{
    DEFAULT_WORKSPACE, Error, Login, MemberSession, Service, limits::MIN_PASSWORD_CHARS,
};
use http::{HeaderMap, StatusCode};
use maud::{Markup, html};

use crate::{
    Page,
    cookie::{BrowserKey, Cookie},
    fields::Fields,
    frame::{needs_script, plain},
    widgets::{field, hidden},
};

pub(crate) fn routes() -> Router<Service> {
    Router::new()
        .route("/console/sign-in", get(show_sign_in).post(sign_in))
        .route("/console/forgot", get(forgot).post(request_link))
        .route("/console/password", get(show_password).post(set_password))
        .route("/console/enter", get(show_entry).post(enter))
}

/// Where a form leads afterwards: a path on this site, and never another site.
fn next(fields: &Fields) -> &str {
    let next = fields.get("next");
    let is_plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && next.starts_with('/') && !next.contains("//") { next } else { "/console" }
}

/// The workspace that was typed, or else that of the page that the person was on their way to.
fn workspace(fields: &Fields) -> &str {
    let path = next(fields).split('?').next().unwrap_or_default();
    let within = path.strip_prefix("/console/").or_else(|| path.strip_prefix("/oauth/sign-in/"));
    let implied = within.and_then(|rest| rest.split('/').next()).filter(|name| !name.is_empty());
    fields.filled("workspace").or(implied).unwrap_or(DEFAULT_WORKSPACE)
}

fn account(form: &Fields) -> Login {
    Login {
        email: form.get("email").into(),
        workspace: Some(workspace(form).into()),
        device_token: None,
    }
}

fn begin(service: &Service, key: &BrowserKey, session: &MemberSession, next: &str) -> Response {
    (Cookie::begin(service, key, session), Redirect::to(next)).into_response()
}

fn email_field(fields: &Fields) -> Markup {
    let email = fields.get("email");
    let input = html! {
        input name="email" value=(email) inputmode="email" autocomplete="username"
            autocapitalize="off" spellcheck="false" required autofocus[email.is_empty()];
    };
    field("Email", "", input)
}

fn workspace_field(fields: &Fields) -> Markup {
    let name = workspace(fields);
    let input =
        html! { input name="workspace" value=(name) autocapitalize="off" spellcheck="false"; };
    html! {
        @if name == DEFAULT_WORKSPACE {
            details { summary { "Another workspace" } (field("Workspace", "", input)) }
        } @else {
            (field("Workspace", "", input))
        }
    }
}

pub(crate) fn new_password_field(label: &str, is_first: bool) -> Markup {
    let input = html! {
        input type="password" name="password" autocomplete="new-password"
            minlength=(MIN_PASSWORD_CHARS) required autofocus[is_first];
    };
    field(
        label,
        &format!("At least {MIN_PASSWORD_CHARS} characters. A few words work well."),
        input,
    )
}

async fn show_sign_in(query: Fields) -> Response {
    let fields = &query;
    let password = html! {
        input type="password" name="password" autocomplete="current-password" required
            autofocus[fields.filled("email").is_some()];
    };
    let content = html! {
        @if next(fields).contains("/calls/") { p.muted { "Sign in to see the call and decide on it." } }
        (needs_script())
        form.stack method="post" action="/console/sign-in" {
            (hidden("next", next(fields)))
            (email_field(fields))
            (field("Password", "", password))
            (workspace_field(fields))
            button.primary { "Sign in" }
        }
        a.aside href="/console/forgot" { "No password yet, or forgot it?" }
    };
    plain(StatusCode::OK, "Sign in", content)
}

async fn sign_in(
    State(service): State<Service>,
    key: BrowserKey,
    headers: HeaderMap,
    form: Fields,
) -> Page {
    let device_token = Cookie::device(&service).open(&headers, &key);
    let account = Login { device_token, ..account(&form) };
    let session = service.sessions().log_in(&account, &form.get("password").into()).await?;
    Ok(begin(&service, &key, &session, next(&form)))
}

async fn forgot(State(service): State<Service>, query: Fields) -> Response {
    let content = html! {
        @if service.sends_email() {
            p.muted { "We will email you a link to choose a password." }
            form.stack method="post" {
                (email_field(&query))
                (workspace_field(&query))
                button.primary { "Email me a link" }
            }
        } @else {
            p.muted { "Ask an admin of your workspace for a link. They find it under Settings, Members." }
        }
        p.muted { "If you run this service, add yourself on its machine:" }
        pre { "mcp-connector members add you@example.com --role owner" }
        a.aside href="/console/sign-in" { "Back to sign in" }
    };
    plain(StatusCode::OK, "Get a password link", content)
}

async fn request_link(State(service): State<Service>, form: Fields) -> Page {
    service.passwords().request_link(&account(&form)).await?;
    let content = html! {
        p.muted { "If that address is a member's, a link is on its way. If none comes, ask an admin." }
        a.aside href="/console/sign-in" { "Back to sign in" }
    };
    Ok(plain(StatusCode::OK, "Check your email", content))
}

async fn show_password(State(service): State<Service>, query: Fields) -> Page {
    let token = query.get("token");
    let (workspace, member) = match service.passwords().peek_link(token).await {
        Ok(found) => found,
        Err(error) => return dead_link(error),
    };
    let email = html! { input name="email" value=(member.email) autocomplete="username" readonly; };
    let content = html! {
        p.muted { "For the workspace " strong { (workspace) } ", as " (member.role.as_str()) "." }
        (needs_script())
        form.stack method="post" action="/console/password" {
            (hidden("token", token))
            (field("Email", "", email))
            (new_password_field("Password", true))
            button.primary { "Save and sign in" }
        }
    };
    let title = if member.has_password { "Choose a new password" } else { "Choose a password" };
    Ok(plain(StatusCode::OK, title, content))
}

async fn set_password(State(service): State<Service>, key: BrowserKey, form: Fields) -> Page {
    match service.passwords().set(form.get("token"), &form.get("password").into()).await {
        Ok(session) => Ok(begin(&service, &key, &session, "/console")),
        Err(error) => dead_link(error),
    }
}

/// Fetching a link, as a previewer does, must not use it up.
async fn show_entry(query: Fields) -> Response {
    let content = html! {
        (needs_script())
        form.stack method="post" action="/console/enter" data-at-once {
            (hidden("token", query.get("token")))
            (hidden("next", next(&query)))
            button.primary { "Open the console" }
        }
    };
    plain(StatusCode::OK, "Welcome", content)
}

async fn enter(State(service): State<Service>, key: BrowserKey, form: Fields) -> Page {
    match service.sessions().enter(form.get("token")).await {
        Ok(session) => Ok(begin(&service, &key, &session, next(&form))),
        Err(error) => dead_link(error),
    }
}

fn dead_link(error: Error) -> Page {
    let Error::Unauthenticated(_) = error else { return Err(error.into()) };
    let content = html! {
        p.muted { "A link works once, and for a limited time." }
        a.button.primary href="/console" { "Go to the console" }
        a.aside href="/console/forgot" { "Get a new link" }
    };
    Ok(plain(StatusCode::GONE, "This link no longer works", content))
}
