//! One notice on its way to one recipient.

use std::time::Duration;

use connector_model::{
    Notice, Secret,
    limits::DELIVERY_TTL,
    notices::StoredNotice,
    ports::{Channel, Index},
    records::Record,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::audience;

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60 * 60);

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Recipient {
    Email(String),
    Webhook { scope: String, id: String },
}

impl Recipient {
    pub(crate) fn channel(&self) -> Channel {
        match self {
            Self::Email(_) => Channel::Email,
            Self::Webhook { .. } => Channel::Webhook,
        }
    }
}

/// It is kept with the notice's workspace.
#[derive(Serialize, Deserialize)]
pub(crate) struct Delivery {
    pub(crate) id: String,
    pub(crate) to: Recipient,
    #[serde(with = "StoredNotice")]
    pub(crate) notice: Notice,
    /// The one-time link that goes with it.
    pub(crate) link: Option<Secret>,
    /// The next attempt.
    pub(crate) due: Timestamp,
    pub(crate) failures: u32,
}

impl Record for Delivery {
    const KIND: &'static str = "delivery";

    fn key(&self) -> String {
        self.id.clone()
    }

    fn index(&self) -> Index {
        let user = match &self.to {
            Recipient::Email(address) => Some(address.clone()),
            Recipient::Webhook { .. } => audience::user(&self.notice.event).map(str::to_owned),
        };
        let created = self.notice.created_at;
        let expires = Some(created + DELIVERY_TTL * 2);
        Index { created, tag: None, user, due: Some(self.due), expires }
    }
}

impl Delivery {
    pub(crate) fn age(&self, now: Timestamp) -> Duration {
        now.duration_since(self.notice.created_at).try_into().unwrap_or_default()
    }

    /// Pausing for about as long as it has waited so far doubles the pause each time.
    pub(crate) fn postpone(&mut self, now: Timestamp) {
        let pause = self.age(now).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        self.due = now + pause.mul_f64(rand::random_range(0.5..1.0));
    }
}
