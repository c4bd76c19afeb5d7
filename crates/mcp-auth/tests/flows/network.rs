//! A network in memory: a server, its issuer, and a record of what was sent to them.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use bytes::Bytes;
use http::{Request, Response};
use mcp_auth::{
    Application, Attempt, Callback, Challenge, Error, Grant, Http, HttpError, OAuthClient, Pending,
    Server,
};
use serde_json::{Value, json};

pub(crate) const RESOURCE_METADATA: &str =
    "https://mcp.test/.well-known/oauth-protected-resource/mcp";
pub(crate) const ISSUER_METADATA: &str = "https://as.test/.well-known/oauth-authorization-server";
pub(crate) const REGISTER: &str = "https://as.test/register";
pub(crate) const TOKEN: &str = "https://as.test/token";
pub(crate) const REVOKE: &str = "https://as.test/revoke";

#[derive(Default)]
pub(crate) struct Network {
    /// Status and body by URL. The body of a redirect is its target, and status 0 is no answer.
    answers: Mutex<HashMap<String, (u16, Value)>>,
    sent: Mutex<Vec<Request<Bytes>>>,
}

#[async_trait::async_trait]
impl Http for Network {
    async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let answer = self.answers.lock().unwrap().get(&request.uri().to_string()).cloned();
        self.sent.lock().unwrap().push(request);
        let (status, body) = answer.unwrap_or((404, Value::Null));
        let mut response = Response::builder().status(status);
        match status {
            0 => return Err("connection refused".into()),
            300..400 => response = response.header("location", body.as_str().unwrap()),
            _ => {}
        }
        Ok(response.body(body.to_string().into())?)
    }
}

impl Network {
    pub(crate) fn new() -> Arc<Self> {
        let network = Arc::new(Self::default());
        let resource = json!({
            "resource": "https://mcp.test/mcp",
            "authorization_servers": ["https://as.test"],
            "scopes_supported": ["read"],
        });
        network.answer(RESOURCE_METADATA, 200, resource);
        network.serve_issuer("https://as.test");
        network
    }

    pub(crate) fn serve_issuer(&self, issuer: &str) {
        let metadata = json!({
            "issuer": issuer,
            "authorization_endpoint": format!("{issuer}/authorize"),
            "token_endpoint": format!("{issuer}/token"),
            "registration_endpoint": format!("{issuer}/register"),
            "revocation_endpoint": format!("{issuer}/revoke"),
            "code_challenge_methods_supported": ["S256"],
            "scopes_supported": null,
        });
        self.answer(&format!("{issuer}/.well-known/oauth-authorization-server"), 200, metadata);
        self.answer(&format!("{issuer}/register"), 201, json!({ "client_id": issuer }));
        let tokens = json!({ "access_token": "a1", "refresh_token": "r1", "expires_in": 3600 });
        self.answer(&format!("{issuer}/token"), 200, tokens);
        self.answer(&format!("{issuer}/revoke"), 200, Value::Null);
    }

    pub(crate) fn answer(&self, url: &str, status: u16, body: Value) {
        self.answers.lock().unwrap().insert(url.to_owned(), (status, body));
    }

    pub(crate) fn change(&self, url: &str, key: &str, value: Value) {
        self.answers.lock().unwrap().get_mut(url).unwrap().1[key] = value;
    }

    pub(crate) fn body(&self, url: &str) -> Value {
        self.answers.lock().unwrap()[url].1.clone()
    }

    pub(crate) fn sent_to(&self, url: &str) -> Vec<Request<Bytes>> {
        self.sent.lock().unwrap().iter().filter(|request| request.uri() == url).cloned().collect()
    }

    pub(crate) fn forms(&self, url: &str) -> Vec<HashMap<String, String>> {
        let form =
            |r: &Request<Bytes>| url::form_urlencoded::parse(r.body()).into_owned().collect();
        self.sent_to(url).iter().map(form).collect()
    }

    pub(crate) fn client(self: &Arc<Self>) -> OAuthClient {
        let redirect_uri = "https://app.test/callback".parse().unwrap();
        let application = Application { name: "Test".into(), redirect_uri, metadata_url: None };
        OAuthClient::new(self.clone(), application)
    }

    pub(crate) async fn begin(self: &Arc<Self>) -> Result<Pending, Error> {
        self.client().begin(Attempt::first(&server(), &Challenge::default())).await
    }

    pub(crate) async fn finish(
        self: &Arc<Self>,
        pending: &Pending,
        rest: &str,
    ) -> Result<Grant, Error> {
        let callback = Callback::parse(&format!("state={}&{rest}", pending.state()))?;
        self.client().finish(pending, &callback).await
    }

    pub(crate) async fn sign_in(self: &Arc<Self>) -> Grant {
        self.finish(&self.begin().await.unwrap(), "code=c").await.unwrap()
    }
}

pub(crate) fn server() -> Server {
    Server::new("https://mcp.test/mcp".parse().unwrap())
}

pub(crate) fn asked(pending: &Pending, parameter: &str) -> Option<String> {
    pending.url().query_pairs().find(|(name, _)| name == parameter).map(|(_, value)| value.into())
}
