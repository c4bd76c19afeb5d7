//! Gets a token whenever the server asks for one, and plays the browser.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use async_trait::async_trait;
use bytes::Bytes;
use http::{HeaderMap, Method, Request, Response, header::LOCATION};
use mcp_auth::{
    Application, Attempt, Authorizer, Callback, Challenge, ClientCredentials, ClientProof, Grant,
    Http, HttpError, IdentityProvider, OAuthClient, Server, SigningKey, Unattended,
};
use mcp_transport::{HttpClient, Signer, SourceError, TokenSource};
use url::Url;

use crate::Scenario;

/// The id that `auth/basic-cimd` expects. In any other scenario the suite would fetch it.
const METADATA_URL: &str = "https://conformance-test.local/client-metadata.json";

struct Guarded(HttpClient);

#[async_trait]
impl Http for Guarded {
    async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        Ok(self.0.send(request).await?)
    }
}

pub(crate) struct Account {
    browser: HttpClient,
    oauth: OAuthClient,
    server: Server,
    unattended: Option<Unattended>,
    held: Mutex<Option<Arc<(Grant, Authorizer)>>>,
}

impl Account {
    pub(crate) fn new(http: &HttpClient, scenario: &Scenario) -> Result<Self> {
        let given = |name: &str| scenario.context[name].as_str().map(str::to_owned);
        let need = |name: &str| given(name).with_context(|| format!("the context lacks {name}"));
        let proof = match (given("client_secret"), given("private_key_pem")) {
            (Some(secret), _) => ClientProof::Secret(secret.into()),
            (_, Some(pem)) => ClientProof::Key(SigningKey::from_pem(&pem, None)?),
            _ => ClientProof::None,
        };
        let server = Server {
            client: given("client_id").map(|id| ClientCredentials { id, proof }),
            issuer: given("issuer"),
            ..Server::new(scenario.url.parse()?)
        };
        let unattended = match scenario.name.as_str() {
            "auth/client-credentials-basic" | "auth/client-credentials-jwt" => {
                Some(Unattended::ClientCredentials)
            }
            "auth/wif-jwt-bearer" => Some(Unattended::Assertion(need("valid_jwt")?.into())),
            "auth/enterprise-managed-authorization" => Some(Unattended::IdToken {
                provider: IdentityProvider {
                    issuer: need("idp_issuer")?,
                    client: ClientCredentials {
                        id: need("idp_client_id")?,
                        proof: ClientProof::None,
                    },
                },
                id_token: need("idp_id_token")?.into(),
            }),
            _ => None,
        };
        let application = Application {
            name: "mcp-connector".into(),
            redirect_uri: "http://127.0.0.1:7411/oauth/callback".parse()?,
            metadata_url: Some(METADATA_URL.parse()?)
                .filter(|_| scenario.name == "auth/basic-cimd"),
        };
        let oauth = OAuthClient::new(Arc::new(Guarded(http.clone())), application);
        Ok(Self { browser: http.clone(), oauth, server, unattended, held: Mutex::default() })
    }

    fn held(&self) -> Option<Arc<(Grant, Authorizer)>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    async fn sign_in(&self, attempt: Attempt<'_>) -> Result<Grant> {
        if let Some(by) = &self.unattended {
            return Ok(self.oauth.obtain(attempt, by).await?);
        }
        let pending = self.oauth.begin(attempt).await?;
        let page =
            self.browser.send(Request::get(pending.url().as_str()).body(Bytes::new())?).await?;
        let back: Url = page.headers().get(LOCATION).context("no redirect")?.to_str()?.parse()?;
        let callback = Callback::parse(back.query().unwrap_or_default())?;
        Ok(self.oauth.finish(&pending, &callback).await?)
    }
}

#[async_trait]
impl TokenSource for Account {
    /// The token goes on in [`Signer::sign`], which can do DPoP too.
    async fn token(&self) -> Result<Option<String>, SourceError> {
        Ok(None)
    }

    async fn renew(&self, challenge: &mcp_transport::Challenge) -> Result<bool, SourceError> {
        let challenge = Challenge::parse(challenge.header.as_deref().unwrap_or_default());
        let held = self.held();
        let old = held.as_deref().map(|(grant, _)| grant);
        let attempt = Attempt {
            registration: old.map(Grant::registration),
            held: old.map(Grant::scopes),
            ..Attempt::first(&self.server, &challenge)
        };
        let grant = self.sign_in(attempt).await?;
        let authorizer = grant.authorizer()?;
        *self.held.lock().unwrap_or_else(PoisonError::into_inner) =
            Some((grant, authorizer).into());
        Ok(true)
    }
}

impl Signer for Account {
    fn sign(&self, method: &Method, url: &Url, headers: &mut HeaderMap) {
        if let Some(Err(error)) = self.held().map(|held| held.1.authorize(method, url, headers)) {
            eprintln!("{error}");
        }
    }

    fn observe(&self, headers: &HeaderMap) -> bool {
        self.held().is_some_and(|held| held.1.observe(headers))
    }
}
