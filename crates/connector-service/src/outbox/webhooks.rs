//! Managing webhooks: a workspace's own, and the operator's, which hear of every workspace.

use jiff::Timestamp;
use serde_json::json;
use url::Url;

use super::webhook::{Attempt, IssuedWebhook, LastAttempt, NewWebhook, Webhook, WebhookView};
use crate::{
    Caller, Error, Result, Right, Service, Workspace,
    error::Conflict,
    limits::{MAX_WEBHOOK_URL_BYTES, MAX_WEBHOOKS},
    names::random_id,
    ports::{DeliveryError, WebhookSender},
    records::{ROOT, Record},
};

/// The webhooks of a workspace or of the operator, for a caller who may manage them.
#[derive(Clone)]
pub struct Webhooks {
    service: Service,
    caller: Caller,
    workspace: Option<String>,
}

impl Service {
    /// The operator's webhooks, which get the events of every workspace.
    pub fn webhooks(&self, caller: &Caller) -> Result<Webhooks> {
        caller.require(Right::Operate)?;
        Ok(Webhooks { service: self.clone(), caller: caller.clone(), workspace: None })
    }

    pub(super) fn webhook_sender(&self) -> Result<&dyn WebhookSender, DeliveryError> {
        let none = || DeliveryError::Temporary("this service sends no webhooks".into());
        self.0.parts.webhooks.as_deref().ok_or_else(none)
    }
}

impl Workspace {
    /// Its webhooks.
    pub fn webhooks(&self) -> Result<Webhooks> {
        self.caller.require(Right::Manage)?;
        let (service, caller) = (self.service.clone(), self.caller.clone());
        Ok(Webhooks { service, caller, workspace: Some(self.name().into()) })
    }
}

impl Webhooks {
    /// Adds one. It gets the events that happen from now on.
    pub async fn add(&self, NewWebhook { url, events }: NewWebhook) -> Result<IssuedWebhook> {
        if events.as_ref().is_some_and(|events| events.is_empty()) {
            return Err(Error::invalid("events", "name at least one, or leave it out to get all"));
        }
        let webhook = Webhook::new(self.checked(&url)?, events);
        self.service
            .0
            .directory
            .retrying(|| async {
                let mut edit = self.service.0.directory.edit(self.scope()).await?;
                let all = Webhook::all(self.scope());
                let others = self.service.store().every::<Webhook>(&all).await?;
                if let Some(same) = others.iter().find(|other| other.url == webhook.url) {
                    return Err(Conflict::WebhookExists { id: same.key() }.into());
                }
                if others.len() >= MAX_WEBHOOKS {
                    return Err(Error::limit(MAX_WEBHOOKS, "webhooks"));
                }
                edit.put(&webhook);
                let (id, host) = (webhook.key(), webhook.url.host_str().unwrap_or_default());
                edit.commit(&self.caller, format!("added the webhook {id} for {host}")).await
            })
            .await?;
        Ok(webhook.issued())
    }

    /// All of them, newest first.
    pub async fn list(&self) -> Result<Vec<WebhookView>> {
        let (store, scope) = (self.service.store(), self.scope());
        let mut views = Vec::new();
        for webhook in store.every::<Webhook>(&Webhook::all(scope)).await? {
            let last = store.load::<LastAttempt>(scope, &webhook.key()).await?;
            views.push(webhook.view(last.map(|last| last.value.attempt)));
        }
        Ok(views)
    }

    /// Removes one. What it has not yet been sent is dropped.
    pub async fn remove(&self, id: &str) -> Result<()> {
        self.service
            .0
            .directory
            .retrying(|| async {
                let mut edit = self.service.0.directory.edit(self.scope()).await?;
                self.load(id).await?;
                edit.delete::<Webhook>(id);
                edit.commit(&self.caller, format!("removed the webhook {id}")).await
            })
            .await
    }

    /// Gives one a new secret. For a day, messages are signed with the old one too.
    pub async fn rotate_secret(&self, id: &str) -> Result<IssuedWebhook> {
        self.service
            .0
            .directory
            .retrying(|| async {
                let mut edit = self.service.0.directory.edit(self.scope()).await?;
                let mut webhook = self.load(id).await?;
                webhook.rotate();
                edit.put(&webhook);
                edit.commit(&self.caller, format!("gave the webhook {id} a new secret")).await?;
                Ok(webhook.issued())
            })
            .await
    }

    /// Posts a `webhook.test` event to one, once, and says how that went.
    pub async fn test(&self, id: &str) -> Result<Attempt> {
        let (webhook, workspace) = (self.load(id).await?, self.workspace.as_deref());
        let event = json!({ "type": "webhook.test", "data": { "webhook": id } });
        let (id, now) = (random_id("ntc_"), Timestamp::now());
        Ok(Attempt::ended(&webhook.post(&self.service, &id, now, workspace, &event).await))
    }

    fn scope(&self) -> &str {
        self.workspace.as_deref().unwrap_or(ROOT)
    }

    async fn load(&self, id: &str) -> Result<Webhook> {
        let found = self.service.store().load(self.scope(), id).await?;
        found.map(|found| found.value).ok_or_else(|| Error::missing("webhook", id))
    }

    fn checked(&self, url: &str) -> Result<Url> {
        if url.len() > MAX_WEBHOOK_URL_BYTES {
            let problem = format!("must be at most {MAX_WEBHOOK_URL_BYTES} bytes long");
            return Err(Error::invalid("url", problem));
        }
        let url = Url::parse(url).map_err(|error| {
            Error::invalid("url", format!("{error}; write it as https://example.com/hooks"))
        })?;
        let allowed = self.service.webhook_sender().and_then(|sender| sender.check(&url));
        allowed.map(|()| url).map_err(|error| Error::invalid("url", error))
    }
}
