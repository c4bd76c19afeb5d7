//! A member's own page: their password, and signing out.

use axum::response::{IntoResponse, Redirect};
use connector_service::Login;
use maud::html;

use crate::{
    Page,
    cookie::Cookie,
    frame::{Section, heading},
    icons::Icon,
    sign_in::new_password_field,
    visit::{Visit, unknown_action},
    widgets::{Tone, action, callout, field},
};

pub(crate) async fn show(visit: Visit) -> Page {
    let (role, workspace) = (visit.member.caller.role().as_str(), visit.workspace.name());
    let about = format!("{}, {role} in the workspace {workspace}.", visit.email());
    let sign_out = html! { form method="post" { (action("sign-out")) button { "Sign out" } } };
    let current =
        html! { input type="password" name="current" autocomplete="current-password" required; };
    let content = html! {
        (heading("Your account", &about, sign_out))
        @if visit.query.filled("changed").is_some() {
            (callout(Tone::Good, Icon::Check, html! { "Your password is changed." }))
        }
        form.card.padded.stack.narrow method="post" {
            div { h2 { "Change your password" } p.muted { "This signs you out everywhere else." } }
            (action("password"))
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
    match form.get("action") {
        "sign-out" => {
            service.sessions().log_out(member.token.expose()).await?;
            let to = format!("/console/sign-in?workspace={}", workspace.name());
            Ok((Cookie::session(service).remove(), Redirect::to(&to)).into_response())
        }
        "password" => {
            let account = Login {
                email: visit.email().into(),
                workspace: Some(workspace.name().into()),
                device_token: member.device_token.clone(),
            };
            let [current, new] = ["current", "password"].map(|name| form.get(name).into());
            let session = service.passwords().change(&account, &current, &new).await?;
            let to = Redirect::to(&visit.href("account?changed=1"));
            Ok((Cookie::begin(service, &member.key, &session), to).into_response())
        }
        _ => Err(unknown_action().into()),
    }
}
