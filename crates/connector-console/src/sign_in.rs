//! The pages before a session: signing in, choosing a password, and asking for a link.

use axum::{
    Router,
    extract::State,
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use connector_service::{
    Account, DEFAULT_WORKSPACE, Error, MemberSession, Service, limits::MIN_PASSWORD_CHARS,
};
use connector_web::Problem;
use http::{HeaderMap, StatusCode, header::REFRESH};
use maud::{Markup, html};

use crate::{
    Page,
    frame::{alert, plain},
    session::{Cookie, Fields},
    widgets::{field, hidden},
};

pub(crate) fn routes() -> Router<Service> {
    Router::new()
        .route("/console/sign-in", get(async |query| sign_in_page(&query, None)).post(sign_in))
        .route("/console/forgot", get(forgot).post(request_link))
        .route("/console/password", get(show_password).post(set_password))
        .route("/console/enter", get(show_entry).post(enter))
}

/// Where a form leads afterwards: a path on this site, and never another site.
pub(crate) fn next(fields: &Fields) -> &str {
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

fn account(form: &Fields) -> Account {
    Account {
        email: form.get("email").into(),
        workspace: Some(workspace(form).into()),
        device_token: None,
    }
}

/// A failed sign-in is no 401, which would have to name a scheme for the browser to try.
fn status(problem: Option<&Problem>) -> StatusCode {
    match problem.map_or(StatusCode::OK, |problem| problem.status) {
        StatusCode::UNAUTHORIZED => StatusCode::FORBIDDEN,
        other => other,
    }
}

fn begin(service: &Service, session: &MemberSession, next: &str) -> Response {
    let cookie = Cookie::begin(service, session);
    if next.starts_with("/console") {
        return (cookie, Redirect::to(next)).into_response();
    }
    // That page may lead on to an issuer, where the content policy lets no form's redirect go.
    let page = plain(StatusCode::OK, "Signed in", html! { a.button href=(next) { "Continue" } });
    (cookie, [(REFRESH, format!("0; url={next}"))], page).into_response()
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

fn sign_in_page(fields: &Fields, problem: Option<Problem>) -> Response {
    let password = html! {
        input type="password" name="password" autocomplete="current-password" required
            autofocus[fields.filled("email").is_some()];
    };
    let content = html! {
        @if next(fields).contains("/calls/") { p.muted { "Sign in to see the call and decide on it." } }
        (alert(problem.as_ref()))
        form.stack method="post" action="/console/sign-in" {
            (hidden("next", next(fields)))
            (email_field(fields))
            (field("Password", "", password))
            (workspace_field(fields))
            button.primary { "Sign in" }
        }
        a.aside href="/console/forgot" { "No password yet, or forgot it?" }
    };
    plain(status(problem.as_ref()), "Sign in", content)
}

async fn sign_in(State(service): State<Service>, headers: HeaderMap, form: Fields) -> Response {
    let device_token = Cookie::of_device(&service).read(&headers).map(Into::into);
    match service
        .log_in(&Account { device_token, ..account(&form) }, &form.get("password").into())
        .await
    {
        Ok(session) => begin(&service, &session, next(&form)),
        Err(error) => sign_in_page(&form, Some(error.into())),
    }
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
    service.request_password_link(&account(&form)).await?;
    let content = html! {
        p.muted { "If that address is a member's, a link is on its way. If none comes, ask an admin." }
        a.aside href="/console/sign-in" { "Back to sign in" }
    };
    Ok(plain(StatusCode::OK, "Check your email", content))
}

async fn show_password(State(service): State<Service>, query: Fields) -> Page {
    password_page(&service, query.get("token"), None).await
}

async fn password_page(service: &Service, token: &str, problem: Option<Problem>) -> Page {
    let (workspace, member) = match service.peek_link(token).await {
        Ok(found) => found,
        Err(error) => return dead_link(error),
    };
    let email = html! { input name="email" value=(member.email) autocomplete="username" readonly; };
    let content = html! {
        p.muted { "For the workspace " strong { (workspace) } ", as " (member.role.as_str()) "." }
        (alert(problem.as_ref()))
        form.stack method="post" action="/console/password" {
            (hidden("token", token))
            (field("Email", "", email))
            (new_password_field("Password", true))
            button.primary { "Save and sign in" }
        }
    };
    let title = if member.has_password { "Choose a new password" } else { "Choose a password" };
    Ok(plain(status(problem.as_ref()), title, content))
}

async fn set_password(State(service): State<Service>, form: Fields) -> Page {
    let token = form.get("token");
    match service.set_password(token, &form.get("password").into()).await {
        Ok(session) => Ok(begin(&service, &session, "/console")),
        Err(error) => password_page(&service, token, Some(error.into())).await,
    }
}

/// Fetching a link, as a previewer does, must not use it up.
async fn show_entry(query: Fields) -> Response {
    let content = html! {
        form.stack method="post" action="/console/enter" data-at-once {
            (hidden("token", query.get("token")))
            (hidden("next", next(&query)))
            button.primary { "Open the console" }
        }
    };
    plain(StatusCode::OK, "Welcome", content)
}

async fn enter(State(service): State<Service>, form: Fields) -> Page {
    match service.enter(form.get("token")).await {
        Ok(session) => Ok(begin(&service, &session, next(&form))),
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
