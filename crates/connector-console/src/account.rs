//! A member's own page: their password, and signing out.

use axum::response::{IntoResponse, Redirect};
use connector_service::Account;
use maud::html;

use crate::{
    Page,
    frame::{Section, heading},
    icons::Icon,
    session::Cookie,
    sign_in::new_password_field,
    visit::{Visit, unknown_action},
    widgets::{Tone, callout, field},
};

pub(crate) async fn show(visit: Visit) -> Page {
    let (role, workspace) = (visit.member.caller.role().as_str(), visit.workspace.name());
    let about = format!("{}, {role} in the workspace {workspace}.", visit.email());
    let sign_out =
        html! { form method="post" { (visit.action("sign-out")) button { "Sign out" } } };
    let current =
        html! { input type="password" name="current" autocomplete="current-password" required; };
    let content = html! {
        (heading("Your account", &about, sign_out))
        @if visit.query.filled("changed").is_some() && visit.problem.is_none() {
            (callout(Tone::Good, Icon::Check, html! { "Your password is changed." }))
        }
        form.card.padded.stack.narrow method="post" {
            div { h2 { "Change your password" } p.muted { "This signs you out everywhere else." } }
            (visit.action("password"))
            input hidden autocomplete="username" value=(visit.email());
            (field("Current password", "", current))
            (new_password_field("New password", false))
            div.actions { button.primary { "Change password" } }
        }
    };
    visit.page(Section::Account, "Your account", content).await
}

pub(crate) async fn change(visit: Visit) -> Page {
    let Visit { service, form, member, workspace, .. } = &visit;
    let changed = match form.get("action") {
        "sign-out" => {
            service.log_out(member.token.expose()).await?;
            let to = format!("/console/sign-in?workspace={}", workspace.name());
            return Ok((Cookie::of(service).remove(), Redirect::to(&to)).into_response());
        }
        "password" => {
            let account = Account {
                email: visit.email().into(),
                workspace: Some(workspace.name().into()),
                device_token: member.device_token.clone(),
            };
            let [current, new] = ["current", "password"].map(|name| form.get(name).into());
            service.change_password(&account, &current, &new).await
        }
        _ => Err(unknown_action()),
    };
    match changed {
        Ok(session) => {
            let to = Redirect::to(&visit.href("account?changed=1"));
            Ok((Cookie::begin(service, &session), to).into_response())
        }
        Err(error) => show(visit.refused(error)).await,
    }
}
