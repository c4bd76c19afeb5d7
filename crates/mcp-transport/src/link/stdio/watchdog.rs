//! Tells a process that hangs from one that is busy.

use std::{
    sync::{Arc, Weak, atomic::Ordering},
    time::Duration,
};

use bytes::Bytes;
use tokio::sync::{Notify, watch};

use super::Input;
use crate::link::{Link, Request};

#[derive(Default)]
pub(in crate::link) struct Watchdog {
    suspected: Notify,
    /// Changes with each reply, progress report and question. Log messages prove nothing: a thread
    /// of its own may write them.
    heard: watch::Sender<()>,
}

impl Watchdog {
    /// A request was given up without its reply.
    pub(in crate::link) fn suspect(&self) {
        self.suspected.notify_one();
    }

    pub(in crate::link) fn hear(&self) {
        self.heard.send_replace(());
    }

    /// Resolves when a suspected process has been asked something, and has been silent for
    /// `patience`.
    ///
    /// Many servers do one thing at a time, and read nothing during a call. With a `patience` no
    /// shorter than a call's deadline, every call that was ahead of the question is over by then.
    pub(super) async fn hung(&self, link: &Weak<Link>, input: &Input, patience: Duration) {
        loop {
            self.suspected.notified().await;
            let Some(question) = link.upgrade().map(question) else { continue };
            let mut heard = self.heard.subscribe();
            let ask_and_listen = async {
                input.send(&question, || ()).await;
                heard.changed().await
            };
            if tokio::time::timeout(patience, ask_and_listen).await.is_err() {
                return;
            }
        }
    }
}

/// Asks for the tools, which every server can list. Not all of them answer a ping.
fn question(link: Arc<Link>) -> Bytes {
    let id = link.next_id.fetch_add(1, Ordering::Relaxed);
    Request::List { cursor: None }.encode(id, link.revision(), &link.settings).body
}
