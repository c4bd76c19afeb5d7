//! Signing members in and out.

use aide::axum::routing::{delete_with, post_with};
use axum::{extract::State, response::NoContent};
use connector_service::{Invitation, Login, MemberSession, Secret, Service};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Result, Routes, doc,
    extract::{Body, Names},
    public,
    reply::{Created, WithStatus},
    within,
};
use crate::auth::{Bearer, Entered};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct NewSession {
    /// The member's address.
    email: String,
    /// Their password.
    password: Secret,
    /// Their workspace. The default is `default`.
    #[serde(default)]
    workspace: Option<String>,
    /// The `deviceToken` of an earlier session. With it, strangers' failed attempts do not count.
    #[serde(default)]
    device_token: Option<Secret>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewPassword {
    /// The `token` in the query of a one-time link.
    token: Secret,
    /// At least 10 characters.
    password: Secret,
}

pub(super) fn routes() -> Routes {
    Routes::new()
        .api_route(
            "/v1/sessions",
            post_with(sign_in, public("createSession", "Sign a member in, for a bearer token")),
        )
        .api_route(
            "/v1/sessions/current",
            delete_with(sign_out, doc("deleteSession", "End the session whose token is sent")),
        )
        .api_route(
            "/v1/password",
            post_with(set_password, public("setPassword", "Use a link to set a password")),
        )
        .api_route(
            &within("/members/{member}/link"),
            post_with(renew_link, doc("renewLink", "Give a member a new one-time password link")),
        )
}

async fn sign_in(
    State(service): State<Service>,
    Body(NewSession { email, password, workspace, device_token }): Body<NewSession>,
) -> Result<Created<MemberSession>> {
    Ok(WithStatus(
        service.sessions().log_in(&Login { email, workspace, device_token }, &password).await?,
    ))
}

async fn sign_out(State(service): State<Service>, Bearer(token): Bearer) -> Result<NoContent> {
    service.sessions().log_out(token.expose()).await?;
    Ok(NoContent)
}

async fn set_password(
    State(service): State<Service>,
    Body(new): Body<NewPassword>,
) -> Result<Created<MemberSession>> {
    Ok(WithStatus(service.passwords().set(new.token.expose(), &new.password).await?))
}

async fn renew_link(
    Entered(workspace): Entered,
    Names([member]): Names<1>,
) -> Result<Created<Invitation>> {
    Ok(WithStatus(workspace.members().renew_link(&member).await?))
}
