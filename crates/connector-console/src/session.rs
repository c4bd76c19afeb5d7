//! The signed-in member of a browser's request, and the forms that they really sent.

use std::time::Duration;

use axum::{
    extract::{FromRequest, FromRequestParts, Request},
    response::{AppendHeaders, IntoResponse, Redirect, Response},
};
use connector_service::{
    Caller, Error, MemberSession, Secret, Service, limits::MEMBER_SESSION_TTL,
};
use connector_web::{Problem, body};
use http::{
    HeaderMap, HeaderName, StatusCode,
    header::{COOKIE, HOST, ORIGIN, SET_COOKIE},
    request::Parts,
};
use maud::{Markup, html};
use mcp_proto::Digest;
use url::form_urlencoded;

use crate::{Failure, MAX_FORM_FIELDS};

const CSRF_FIELD: &str = "csrf";
/// How long a browser remembers that it has signed in.
const DEVICE_MEMORY: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// The member whose session cookie came with a request. Anyone else is sent to sign in, and then
/// back. Take [`Submitted`] in a handler that changes anything.
pub(crate) struct SignedIn {
    pub(crate) caller: Caller,
    pub(crate) token: Secret,
    pub(crate) device_token: Option<Secret>,
}

impl SignedIn {
    /// The hidden field that each of this member's forms must have.
    pub(crate) fn csrf_field(&self) -> Markup {
        html! { input type="hidden" name=(CSRF_FIELD) value=(self.csrf()); }
    }

    fn csrf(&self) -> String {
        Digest::of([CSRF_FIELD, self.token.expose()]).to_string()
    }
}

impl FromRequestParts<Service> for SignedIn {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> Result<Self, Response> {
        let token = Cookie::of(service).read(&parts.headers).unwrap_or_default();
        match service.member_of_session(token).await {
            Ok(caller) => {
                let device_token = Cookie::of_device(service).read(&parts.headers).map(Into::into);
                Ok(Self { caller, token: token.into(), device_token })
            }
            Err(Error::Unauthenticated(_)) => {
                let next = parts.uri.path_and_query().filter(|_| parts.method.is_safe());
                Err(sign_in_first(next.map_or("/console", |next| next.as_str())))
            }
            Err(error) => Err(Failure::from(error).into_response()),
        }
    }
}

/// Leads to the sign-in page, and from there to `next`.
pub(crate) fn sign_in_first(next: &str) -> Response {
    let next: String = form_urlencoded::byte_serialize(next.as_bytes()).collect();
    Redirect::to(&format!("/console/sign-in?next={next}")).into_response()
}

/// The fields of a query, or of a form that no other site's page sent.
#[derive(Default)]
pub(crate) struct Fields(Vec<(String, String)>);

impl Fields {
    pub(crate) fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().collect())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Every value of a field.
    pub(crate) fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.iter().filter(move |(key, _)| *key == name).map(|(_, value)| value)
    }

    /// A field as it was typed; empty if there is none.
    pub(crate) fn get(&self, name: &str) -> &str {
        self.all(name).next().unwrap_or_default()
    }

    /// A field without the space around it, unless that leaves nothing.
    pub(crate) fn filled(&self, name: &str) -> Option<&str> {
        Some(self.get(name).trim()).filter(|value| !value.is_empty())
    }
}

impl FromRequest<Service> for Fields {
    type Rejection = Failure;

    async fn from_request(request: Request, service: &Service) -> Result<Self, Failure> {
        if request.method().is_safe() {
            return Ok(Self::parse(request.uri().query().unwrap_or_default().as_bytes()));
        }
        if !is_same_origin(request.headers(), service) {
            return Err(forged());
        }
        let body = body::read(request.into_body()).await.map_err(Failure)?;
        // Each field costs far more memory than the one byte that can stand for it.
        if body.split(|byte| *byte == b'&').nth(MAX_FORM_FIELDS).is_some() {
            return Err(Failure(Problem::bad_request(format!(
                "a form has at most {MAX_FORM_FIELDS} fields"
            ))));
        }
        Ok(Self::parse(&body))
    }
}

/// A form that a signed-in member sent from one of our pages.
pub(crate) struct Submitted {
    pub(crate) member: SignedIn,
    pub(crate) fields: Fields,
}

impl FromRequest<Service> for Submitted {
    type Rejection = Response;

    async fn from_request(request: Request, service: &Service) -> Result<Self, Response> {
        let (mut parts, body) = request.into_parts();
        let member = SignedIn::from_request_parts(&mut parts, service).await?;
        let fields = Fields::from_request(Request::from_parts(parts, body), service).await;
        let fields = fields.map_err(IntoResponse::into_response)?;
        // Comparing hashes leaks nothing of the token through timing.
        if Digest::of([fields.get(CSRF_FIELD)]) != Digest::of([member.csrf()]) {
            return Err(forged().into_response());
        }
        Ok(Self { member, fields })
    }
}

fn forged() -> Failure {
    let detail = "this form did not come from a current page of the console; reload and try again";
    Failure(Problem::new(StatusCode::FORBIDDEN, detail))
}

/// Browsers send one of these two headers with every form. Another port is another origin.
fn is_same_origin(headers: &HeaderMap, service: &Service) -> bool {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    match (text("sec-fetch-site"), text(ORIGIN.as_str())) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            origin == service.config().public_url
                || origin.split_once("://").is_some_and(|(_, at)| Some(at) == text(HOST.as_str()))
        }
        (None, None) => true,
    }
}

/// One of our cookies, as the service's public URL shapes it.
pub(crate) struct Cookie {
    name: String,
    is_secure: bool,
}

impl Cookie {
    /// The session's.
    pub(crate) fn of(service: &Service) -> Self {
        let url = &service.config().public_url;
        let is_secure = url.starts_with("https:");
        // Cookies ignore ports, so two services on one machine need two names.
        let mark = &Digest::of([url]).to_string()[..8];
        Self { name: format!("{}mcpc-{mark}", if is_secure { "__Host-" } else { "" }), is_secure }
    }

    /// The one that outlasts sessions, with the device token of the member who last signed in.
    pub(crate) fn of_device(service: &Service) -> Self {
        let session = Self::of(service);
        Self { name: format!("{}-device", session.name), ..session }
    }

    pub(crate) fn read<'a>(&self, headers: &'a HeaderMap) -> Option<&'a str> {
        // Other programs' cookies share the header, and need not be text.
        (headers.get_all(COOKIE).iter())
            .flat_map(|line| line.as_bytes().split(|byte| *byte == b';'))
            .filter_map(|pair| str::from_utf8(pair).ok())
            .find_map(|pair| pair.trim().strip_prefix(&self.name)?.strip_prefix('='))
    }

    /// The headers that store a new session.
    pub(crate) fn begin(
        service: &Service,
        session: &MemberSession,
    ) -> AppendHeaders<[(HeaderName, String); 2]> {
        let device = session.device_token.as_ref().map_or("", Secret::expose);
        AppendHeaders([
            Self::of(service).set(session.token.expose(), MEMBER_SESSION_TTL),
            Self::of_device(service).set(device, DEVICE_MEMORY),
        ])
    }

    /// The header that removes the cookie.
    pub(crate) fn remove(&self) -> [(HeaderName, String); 1] {
        [self.set("", Duration::ZERO)]
    }

    fn set(&self, value: &str, life: Duration) -> (HeaderName, String) {
        let secure = if self.is_secure { "; Secure" } else { "" };
        let (name, age) = (&self.name, life.as_secs());
        (
            SET_COOKIE,
            format!("{name}={value}; Max-Age={age}; Path=/; HttpOnly; SameSite=Lax{secure}"),
        )
    }
}
