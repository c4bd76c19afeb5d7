//! Sign-ins to connectors, with an issuer on loopback.

use std::{sync::Arc, time::Duration};

use connector_adapters::OAuthAuthorizer;
use connector_service::{limits::*, *};
use mcp_testkit::{Fault, Reply, Request, Server, eventually};
use mcp_transport::{Guard, HttpClient};
use serde_json::json;
use url::Url;

use crate::{
    clock::{MINUTE, SECOND, skip},
    rig::{Rig, WORKSPACE, call, from, says},
};

struct Scene {
    rig: Rig,
    issuer: Server,
    ann: Workspace,
}

/// What an issuer says, padded to at least `bytes`. It never answers a refresh.
fn answer(request: &Request, bytes: usize) -> Reply {
    let origin = format!("http://{}", request.header("host").unwrap());
    let path = request.uri.path();
    let mut body = match path {
        "/token" if String::from_utf8_lossy(&request.body).contains("refresh_token") => {
            return Reply::silence();
        }
        "/token" => json!({ "access_token": "a", "refresh_token": "r", "token_type": "Bearer" }),
        _ if path.contains("protected-resource") => {
            json!({ "resource": origin, "authorization_servers": [origin] })
        }
        _ => json!({
            "issuer": origin,
            "authorization_endpoint": format!("{origin}/authorize"),
            "token_endpoint": format!("{origin}/token"),
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
        }),
    }
    .to_string();
    body += &" ".repeat(bytes.saturating_sub(body.len()));
    Reply::json(200, body)
}

impl Scene {
    /// `query` says how the connector's [server](crate::servers::server) behaves.
    async fn new(query: &str) -> Self {
        let issuer = Server::builder().script(|request| Some(answer(request, 0)));
        let issuer = issuer.start().await.unwrap();
        let http = HttpClient::new(Guard::allowing_loopback());
        let authorizer = OAuthAuthorizer::new(http, &Config::default().public_url).unwrap();
        let rig = Rig::with(|parts| parts.authorizer = Some(Arc::new(authorizer))).await;
        let url = format!("{}?{query}", issuer.url());
        rig.connect(json!({ "url": url, "auth": { "clientId": "client" } })).await;
        Self { ann: user(&rig, "ann").await, rig, issuer }
    }

    /// The query that a browser brings back from a sign-in that is begun now.
    async fn consent(&self) -> String {
        format!("code=c&state={}", parameter(&begin(&self.ann).await.unwrap(), "state").unwrap())
    }

    async fn code(&self) -> SignInProof {
        let consent =
            self.rig.service.registry().receive_consent(&self.consent().await).await.unwrap();
        SignInProof::Code(consent.outcome.unwrap())
    }

    /// What `work` gives if the issuer is silent for `span` after the next request to `path`.
    async fn after_silence<T>(
        &self,
        path: &str,
        span: Duration,
        work: impl Future<Output = T>,
    ) -> T {
        let asked = || self.issuer.requests().iter().filter(|it| it.uri.path() == path).count();
        let before = asked();
        let silence = async {
            eventually(|| asked() > before).await;
            skip(span).await;
        };
        tokio::join!(work, silence).0
    }
}

async fn user(rig: &Rig, name: &str) -> Workspace {
    let new = from(json!({ "name": name, "role": "agent", "user": name }));
    let key = rig.workspace().await.keys().create(new).await.unwrap().key;
    let caller = rig.service.authenticate(key.expose(), None).await.unwrap();
    rig.service.workspace(caller, WORKSPACE).await.unwrap()
}

async fn begin(user: &Workspace) -> Result<StartedSignIn> {
    user.sign_ins().begin("s", NewSignIn::default()).await
}

fn parameter(started: &StartedSignIn, name: &str) -> Option<String> {
    let url = Url::parse(&started.url).unwrap();
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into())
}

#[tokio::test]
async fn a_user_can_leave_only_so_many_unfinished() {
    let scene = Scene::new("").await;
    for _ in 0..MAX_OPEN_SIGN_INS {
        begin(&scene.ann).await.unwrap();
    }
    let requests = scene.issuer.requests().len();
    for _ in 0..10 * MAX_OPEN_SIGN_INS {
        says(begin(&scene.ann).await.unwrap_err(), "at most 50 unfinished");
    }
    assert_eq!(scene.issuer.requests().len(), requests);
    begin(&user(&scene.rig, "bob").await).await.unwrap();
}

#[tokio::test]
async fn consent_and_its_code_each_expire() {
    for (minutes, is_in_time) in [(13, true), (15, false)] {
        let scene = Scene::new("").await;
        let query = scene.consent().await;
        scene.rig.clock.advance(minutes * MINUTE);
        assert_eq!(scene.rig.service.registry().receive_consent(&query).await.is_ok(), is_in_time);
    }
    for (minutes, is_in_time) in [(8, true), (10, false)] {
        let scene = Scene::new("").await;
        let code = scene.code().await;
        scene.rig.clock.advance(minutes * MINUTE);
        assert_eq!(scene.ann.sign_ins().complete("s", code).await.is_ok(), is_in_time);
    }
}

#[tokio::test]
async fn a_return_url_has_a_size() {
    let scene = Scene::new("").await;
    let returning = async |bytes: usize| {
        let mut url = "http://127.0.0.1/signed-in?".to_owned();
        url += &"x".repeat(bytes - url.len());
        scene.ann.sign_ins().begin("s", NewSignIn { return_url: Some(url) }).await
    };
    returning(MAX_RETURN_URL_BYTES).await.unwrap();
    for bytes in [MAX_RETURN_URL_BYTES + 1, MAX_RETURN_URL_BYTES * 1_000] {
        says(returning(bytes).await.unwrap_err(), "over 4096 bytes");
    }
}

#[tokio::test]
async fn an_outsized_challenge_is_ignored() {
    for (bytes, scope) in [(MAX_CHALLENGE_BYTES, Some("special")), (MAX_CHALLENGE_BYTES * 3, None)]
    {
        let scene = Scene::new(&format!("challenge={bytes}")).await;
        assert_eq!(call(&scene.ann).await.status, Status::SignInRequired);
        assert_eq!(parameter(&begin(&scene.ann).await.unwrap(), "scope").as_deref(), scope);
    }
}

#[tokio::test]
async fn an_issuers_reply_has_a_size_and_a_deadline() {
    let scene = Scene::new("").await;
    scene.issuer.set_script(|request| Some(answer(request, 1 << 20)));
    let query = scene.consent().await;
    scene.issuer.set_script(|_| Some(Fault::Flood("application/json").reply()));
    says(begin(&scene.ann).await.unwrap_err(), "1048576 bytes");

    scene.issuer.set_script(|_| Some(Reply::silence()));
    let receiving = scene.rig.service.registry().receive_consent(&query);
    let consent = scene.after_silence("/token", 31 * SECOND, receiving).await;
    says(consent.unwrap().outcome.unwrap_err().message, "30");
}

#[tokio::test]
async fn a_call_waits_only_so_long_for_a_refresh() {
    let scene = Scene::new("challenge=100").await;
    scene.ann.sign_ins().complete("s", scene.code().await).await.unwrap();
    let failed = scene.after_silence("/token", REFRESH_WAIT, call(&scene.ann)).await;
    says(failed.reason.unwrap(), "taking too long");
}
