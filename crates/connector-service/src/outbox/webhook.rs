//! An endpoint that is told of events.

use std::collections::BTreeSet;

use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Topic, deliver::in_time};
use crate::{
    Notice, Secret, Service,
    limits::{DELIVERY_TTL, OLD_WEBHOOK_SECRET_TTL},
    names::random_id,
    ports::{DeliveryError, Index, WebhookRequest},
    records::{Record, encode},
};

/// A webhook to add.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewWebhook {
    /// Where events are posted.
    pub url: String,
    /// The types of event that it gets. Left out, it gets all.
    pub events: Option<BTreeSet<Topic>>,
}

/// A webhook.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WebhookView {
    /// Names it in routes.
    pub id: String,
    /// Where events are posted, without the query, which may hold a token.
    pub url: String,
    /// The types of event that it gets; null for all.
    pub events: Option<BTreeSet<Topic>>,
    /// When it was added.
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    /// The latest attempt to post an event to it, if that was recent.
    pub last_attempt: Option<Attempt>,
}

/// A webhook with its secret, which is never shown again.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct IssuedWebhook {
    /// Verifies its messages, with any Standard Webhooks library.
    pub secret: Secret,
    /// The webhook.
    #[serde(flatten)]
    pub view: WebhookView,
}

/// One request to a webhook.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    /// When it ended.
    #[schemars(with = "String")]
    pub at: Timestamp,
    /// Why it failed; null if it succeeded.
    pub error: Option<String>,
}

impl Attempt {
    pub(super) fn ended(outcome: &Result<(), DeliveryError>) -> Self {
        Self { at: Timestamp::now(), error: outcome.as_ref().err().map(ToString::to_string) }
    }
}

/// Kept apart from the webhook, so that deliveries never race with changes to it.
#[derive(Serialize, Deserialize)]
pub(super) struct LastAttempt {
    pub(super) webhook: String,
    pub(super) attempt: Attempt,
}

impl Record for LastAttempt {
    const KIND: &'static str = "webhook-attempt";

    fn key(&self) -> String {
        self.webhook.clone()
    }

    fn index(&self) -> Index {
        Index { expires: Some(self.attempt.at + DELIVERY_TTL * 2), ..Index::default() }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Webhook {
    id: String,
    pub(super) url: Url,
    events: Option<BTreeSet<Topic>>,
    created: Timestamp,
    secret: Secret,
    /// The secret before this one, and until when it also signs.
    old_secret: Option<(Secret, Timestamp)>,
}

impl Record for Webhook {
    const KIND: &'static str = "webhook";

    fn key(&self) -> String {
        self.id.clone()
    }

    fn index(&self) -> Index {
        Index { created: self.created, ..Index::default() }
    }
}

#[derive(Serialize)]
struct Payload<'a, E> {
    #[serde(flatten)]
    event: &'a E,
    timestamp: Timestamp,
    workspace: Option<&'a str>,
}

fn new_secret() -> Secret {
    format!("whsec_{}", STANDARD.encode(rand::random::<[u8; 32]>())).into()
}

impl Webhook {
    pub(super) fn new(url: Url, events: Option<BTreeSet<Topic>>) -> Self {
        let (id, created) = (random_id("whk_"), Timestamp::now());
        Self { id, url, events, created, secret: new_secret(), old_secret: None }
    }

    pub(super) fn rotate(&mut self) {
        let old = std::mem::replace(&mut self.secret, new_secret());
        self.old_secret = Some((old, Timestamp::now() + OLD_WEBHOOK_SECRET_TTL));
    }

    pub(super) fn wants(&self, notice: &Notice) -> bool {
        let chosen = |topic| self.events.as_ref().is_none_or(|events| events.contains(&topic));
        super::audience::topic(&notice.event).is_some_and(chosen)
    }

    pub(super) fn view(&self, last_attempt: Option<Attempt>) -> WebhookView {
        let url = self.url[..url::Position::AfterPath].to_owned();
        let (id, events) = (self.id.clone(), self.events.clone());
        WebhookView { id, url, events, created_at: self.created, last_attempt }
    }

    pub(super) fn issued(&self) -> IssuedWebhook {
        IssuedWebhook { secret: self.secret.clone(), view: self.view(None) }
    }

    /// `event` serialises as `type` and `data`.
    pub(super) async fn post(
        &self,
        service: &Service,
        id: &str,
        timestamp: Timestamp,
        workspace: Option<&str>,
        event: &(impl Serialize + Sync),
    ) -> Result<(), DeliveryError> {
        let old = self.old_secret.iter().filter(|(_, until)| *until > Timestamp::now());
        let secrets = [&self.secret].into_iter().chain(old.map(|(old, _)| old)).collect();
        let body = encode(&Payload { event, timestamp, workspace });
        let request = WebhookRequest { id, url: &self.url, secrets, body };
        in_time(service.webhook_sender()?.send(request)).await
    }
}
