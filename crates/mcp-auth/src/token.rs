//! Authenticated requests to an issuer's token and revocation endpoints.

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, Method, header::AUTHORIZATION};
use jiff::{SignedDuration, Timestamp};
use mcp_proto::Redactor;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::{Url, form_urlencoded};

use crate::{
    ClientProof, Error, Http, Registration, Scopes, Secret, SigningKey,
    authorizer::{Prover, sensitive},
    discovery::Authority,
    transport::outcome,
};

const CLIENT_ASSERTION: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";

/// The fields of a request that an issuer must not be heard to repeat.
const SECRET_FIELDS: [&str; 7] = [
    "assertion",
    "client_assertion",
    "code",
    "code_verifier",
    "refresh_token",
    "subject_token",
    "token",
];

pub(crate) type Form = Vec<(&'static str, String)>;

/// Everything about a grant but its tokens: where they come from, for whom and for what.
///
/// The endpoints stay as they were discovered, so a refresh token only goes back where it came from.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Source {
    pub(crate) registration: Registration,
    token_endpoint: Url,
    pub(crate) revocation_endpoint: Option<Url>,
    pub(crate) resource: String,
    pub(crate) scopes: Scopes,
    pub(crate) dpop_key: Option<SigningKey>,
}

/// A token endpoint's answer.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Tokens {
    pub(crate) access: Secret,
    pub(crate) refresh: Option<Secret>,
    pub(crate) dpop_bound: bool,
    pub(crate) requested_at: Timestamp,
    pub(crate) expires_at: Option<Timestamp>,
}

impl Source {
    pub(crate) fn new(authority: Authority, registration: Registration) -> Result<Self, Error> {
        Ok(Self {
            registration,
            token_endpoint: authority.metadata.token_endpoint,
            revocation_endpoint: authority.metadata.revocation_endpoint,
            resource: authority.resource,
            scopes: authority.scopes,
            dpop_key: authority.dpop.then(SigningKey::generate).transpose()?,
        })
    }

    pub(crate) async fn tokens(
        &self,
        http: &(dyn Http + 'static),
        mut form: Form,
        held: Option<&Tokens>,
    ) -> Result<Tokens, Error> {
        form.push(("resource", self.resource.clone()));
        let url = &self.token_endpoint;
        let prover = self.dpop_key.as_ref().map(|key| Prover::new(key, None)).transpose()?;
        let requested_at = Timestamp::now();
        let send = || self.registration.post(http, url, form.clone(), prover.as_ref(), held);
        let answer = match send().await {
            Err(Error::Refused(refusal)) if refusal.code == "use_dpop_nonce" => send().await,
            answer => answer,
        };
        Tokens::read(url, &answer?, requested_at)
    }
}

impl Tokens {
    fn read(url: &Url, answer: &Value, requested_at: Timestamp) -> Result<Self, Error> {
        let text = |name| answer[name].as_str().filter(|text| !text.is_empty());
        let access =
            text("access_token").ok_or_else(|| Error::malformed(url, "no access_token"))?;
        sensitive(access.to_owned())?;
        let seconds = answer["expires_in"].as_f64().or_else(|| text("expires_in")?.parse().ok());
        let lifetime = seconds
            .filter(|seconds| *seconds > 0.0)
            .and_then(|seconds| SignedDuration::try_from_secs_f64(seconds).ok());
        Ok(Self {
            access: access.into(),
            refresh: text("refresh_token").map(Secret::from),
            dpop_bound: text("token_type").is_some_and(|kind| kind.eq_ignore_ascii_case("dpop")),
            requested_at,
            expires_at: lifetime.and_then(|lifetime| requested_at.checked_add(lifetime).ok()),
        })
    }
}

impl Registration {
    /// Posts `form` as this client, about the tokens that are `held` if there are any.
    pub(crate) async fn post(
        &self,
        http: &(dyn Http + 'static),
        url: &Url,
        mut form: Form,
        prover: Option<&Prover>,
        held: Option<&Tokens>,
    ) -> Result<Value, Error> {
        let id = &self.client.id;
        let mut headers = HeaderMap::new();
        let held = held.into_iter().flat_map(|held| held.refresh.iter().chain([&held.access]));
        let mut secrets: Vec<_> =
            held.chain(self.secret()).map(|it| it.expose().to_owned()).collect();
        match &self.client.proof {
            ClientProof::None => {}
            ClientProof::Secret(secret) if self.secret_in_body => {
                form.push(("client_secret", secret.expose().to_owned()));
            }
            ClientProof::Secret(secret) => {
                let encode = |text: &str| -> String {
                    form_urlencoded::byte_serialize(text.as_bytes()).collect()
                };
                let pair = BASE64_STANDARD.encode([id, secret.expose()].map(encode).join(":"));
                headers.insert(AUTHORIZATION, sensitive(format!("Basic {pair}"))?);
                secrets.push(pair);
            }
            ClientProof::Key(key) => {
                form.push(("client_assertion", key.assertion(id, id, self.audience(url))?));
                form.push(("client_assertion_type", CLIENT_ASSERTION.to_owned()));
            }
        }
        // Beside Basic, some issuers refuse it, and those built on the MCP SDKs require it. The
        // latter register their clients dynamically.
        if self.is_dynamic() || !headers.contains_key(AUTHORIZATION) {
            form.push(("client_id", id.clone()));
        }
        if let Some(prover) = prover {
            prover.prove(&Method::POST, url, &mut headers)?;
        }
        let sent = form.iter().filter(|(name, _)| SECRET_FIELDS.contains(name));
        let secrets = Redactor::new(sent.map(|(_, value)| value).chain(&secrets));
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let answer = http.post(url, "application/x-www-form-urlencoded", headers, body).await?;
        if let Some(prover) = prover {
            prover.observe(answer.headers());
        }
        let may_be_audience =
            matches!(self.client.proof, ClientProof::Key(_)) && !self.endpoint_audience;
        outcome(url, &answer, &secrets, Error::Refused).map_err(|error| match error {
            Error::Refused(refusal) if may_be_audience && refusal.code == "invalid_client" => {
                Error::AssertionRefused(refusal)
            }
            error => error,
        })
    }
}
