//! Signing in to connectors, for a host or the command line.

use aide::axum::routing::{get_with, post_with};
use axum::Json;
use connector_service::{NewSignIn, Secret, SignInProof, SignInView, SignedOut, StartedSignIn};
use connector_web::Problem;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Result, Routes, doc,
    extract::{Body, Names, Query},
    within,
};
use crate::auth::Entered;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Whom {
    /// Another user than the caller's own. This needs an admin.
    user: Option<String>,
}

/// Give one of the two.
// Read as an enum, a surplus field would be refused with no word of its name.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Proof {
    /// The code that the browser brought to the return URL, or that its page showed.
    code: Option<Secret>,
    /// The user's ID token from the connector's `identityProvider`. Nothing is begun first.
    id_token: Option<Secret>,
}

pub(super) fn routes() -> Routes {
    Routes::new()
        .api_route(
            &within("/connectors/{name}/sign-in"),
            get_with(status, doc("getSignIn", "Read how the user, or the app, is signed in"))
                .post_with(begin, doc("beginSignIn", "Get the page at which a person consents"))
                .delete_with(end, doc("endSignIn", "Sign out, and have the tokens revoked")),
        )
        .api_route(
            &within("/connectors/{name}/sign-in/complete"),
            post_with(complete, doc("completeSignIn", "Redeem a code for the user who began")),
        )
}

async fn status(Entered(workspace): Entered, Names([name]): Names<1>) -> Result<Json<SignInView>> {
    Ok(Json(workspace.sign_ins().status(&name).await?))
}

async fn begin(
    Entered(workspace): Entered,
    Names([name]): Names<1>,
    Body(new): Body<NewSignIn>,
) -> Result<Json<StartedSignIn>> {
    Ok(Json(workspace.sign_ins().begin(&name, new).await?))
}

async fn complete(
    Entered(workspace): Entered,
    Names([name]): Names<1>,
    Body(proof): Body<Proof>,
) -> Result<Json<SignInView>> {
    let proof = match (proof.code, proof.id_token) {
        (Some(code), None) => SignInProof::Code(code),
        (None, Some(token)) => SignInProof::IdToken(token),
        _ => return Err(Problem::bad_request("give either code or idToken")),
    };
    Ok(Json(workspace.sign_ins().complete(&name, proof).await?))
}

async fn end(
    Entered(workspace): Entered,
    Names([name]): Names<1>,
    Query(whom): Query<Whom>,
) -> Result<Json<SignedOut>> {
    Ok(Json(workspace.sign_ins().sign_out(&name, whom.user.as_deref()).await?))
}
