//! A link's subscriptions to resources and lists: one at the server for each topic, for as long as
//! anyone here listens to it.

use std::{collections::HashMap, sync::Arc};

use mcp_proto::{Change, Query, RpcError, Topic};
use parking_lot::Mutex;
use tokio::{sync::broadcast, time::timeout};

use super::{COURTESY_TIMEOUT, Exchange, Inbound, Link, Outbound, Request};
use crate::{ErrorKind, QueryRound};

/// Notices that may wait for one subscriber. Older ones make way.
const QUEUE: usize = 32;

#[derive(Default)]
pub(super) struct Topics {
    open: Mutex<HashMap<Topic, broadcast::Sender<Change>>>,
    /// Held while the server is asked, so that an unsubscribe cannot overtake the next subscribe.
    turn: tokio::sync::Mutex<()>,
}

impl Topics {
    pub(super) fn announce(&self, change: &Change) {
        for (_, subscribers) in self.open.lock().iter().filter(|(topic, _)| topic.covers(change)) {
            let _ = subscribers.send(change.clone());
        }
    }
}

/// A topic's place among the open ones. Dropping it ends its subscribers' streams.
struct Open {
    link: Arc<Link>,
    topic: Topic,
    subscribers: broadcast::Sender<Change>,
}

impl Drop for Open {
    fn drop(&mut self) {
        self.link.topics.open.lock().remove(&self.topic);
    }
}

impl Link {
    pub(crate) async fn subscribe(
        self: &Arc<Self>,
        topic: &Topic,
        outbound: &Arc<Outbound>,
    ) -> Result<broadcast::Receiver<Change>, ErrorKind> {
        let _turn = self.topics.turn.lock().await;
        if let Some(subscribers) = self.topics.open.lock().get(topic) {
            return Ok(subscribers.subscribe());
        }
        // It is open before the server is asked, since a notice can overtake the reply.
        let (subscribers, changes) = broadcast::channel(QUEUE);
        self.topics.open.lock().insert(topic.clone(), subscribers.clone());
        let open = Open { link: self.clone(), topic: topic.clone(), subscribers };
        let listening = if self.is_modern() {
            Some(self.listen_for(topic, outbound).await?)
        } else {
            self.set_standing_headers(&outbound.headers);
            self.listen().await;
            // A legacy server announces changes to its lists unasked.
            if let Topic::Resource(_) = topic {
                let query = Query::Subscribe(topic.clone());
                let round = QueryRound::new(&query, &outbound.headers);
                Exchange::new(self, Request::Query(&round), outbound)?.reply().await?;
            }
            None
        };
        tokio::spawn(open.keep(listening));
        Ok(changes)
    }

    async fn listen_for(
        self: &Arc<Self>,
        topic: &Topic,
        outbound: &Arc<Outbound>,
    ) -> Result<Exchange, ErrorKind> {
        let mut listening = Exchange::new(self, Request::Listen(Some(topic)), outbound)?;
        match listening.next().await? {
            Inbound::Reply { outcome: Err(error), .. } => Err(error),
            Inbound::Subscribed { has_resources, .. }
                if has_resources || *topic == Topic::Lists =>
            {
                Ok(listening)
            }
            _ => {
                let declined = "the server did not agree to the subscription";
                Err(RpcError::new(RpcError::INVALID_PARAMS, declined).into())
            }
        }
    }
}

impl Open {
    async fn keep(self, mut listening: Option<Exchange>) {
        let link = self.link.clone();
        let mut hints = link.hints();
        let _turn = loop {
            tokio::select! {
                () = self.subscribers.closed() => {}
                _ = Exchange::ended(listening.as_mut()) => return,
                _ = hints.wait_for(|()| link.is_retired()) => return,
            }
            // Another subscriber may have come while this waited for its turn.
            let turn = link.topics.turn.lock().await;
            if self.subscribers.receiver_count() == 0 {
                break turn;
            }
        };
        if let (Topic::Resource(uri), None) = (&self.topic, &listening)
            && let outbound = Outbound::new(link.standing_headers())
            && let Ok(request) = Exchange::new(&link, Request::Unsubscribe(uri), &outbound)
        {
            let _ = timeout(COURTESY_TIMEOUT, request.reply()).await;
        }
        drop(self);
    }
}
