//! Hands messages from a stream that requests share to the request that each is for.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::Inbound;
use crate::ErrorKind;

/// How many messages may wait for one request. The last places are kept from progress reports.
const QUEUE: usize = 64;
const KEPT_FOR_QUESTIONS: usize = 8;

#[derive(Default)]
pub(super) struct Router(Mutex<State>);

#[derive(Default)]
struct State {
    waiters: HashMap<u64, Waiter>,
    closed: Option<ErrorKind>,
}

struct Waiter {
    queue: mpsc::Sender<Inbound>,
    role: Role,
}

/// Which messages that name no request a waiter can take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Call,
    Subscription,
    Other,
}

impl Router {
    pub(super) fn register(
        &self,
        id: u64,
        role: Role,
    ) -> Result<mpsc::Receiver<Inbound>, ErrorKind> {
        let mut state = self.0.lock();
        if let Some(cause) = &state.closed {
            return Err(cause.clone());
        }
        let (queue, receiver) = mpsc::channel(QUEUE);
        state.waiters.insert(id, Waiter { queue, role });
        Ok(receiver)
    }

    pub(super) fn set_role(&self, id: u64, role: Role) {
        self.0.lock().waiters.entry(id).and_modify(|waiter| waiter.role = role);
    }

    pub(super) fn forget(&self, id: u64) {
        self.0.lock().waiters.remove(&id);
    }

    /// Delivers `message`, or gives it back. One that names no request is delivered only if just
    /// one could be meant: a question must never be put to the wrong caller.
    pub(super) fn route(&self, message: Inbound) -> Option<Inbound> {
        let state = self.0.lock();
        let only = |role: Role| {
            let mut fitting = state.waiters.values().filter(|waiter| waiter.role == role);
            fitting.next().filter(|_| fitting.next().is_none())
        };
        let (waiter, kept) = match &message {
            Inbound::Reply { id, .. } => (id.and_then(|id| state.waiters.get(&id)), 0),
            Inbound::Question { .. } => (only(Role::Call), 1),
            Inbound::Subscribed { id: Some(id), .. } => (state.waiters.get(id), 1),
            Inbound::Subscribed { id: None, .. } => (only(Role::Subscription), 1),
            Inbound::Progress { token, .. } => {
                (token.and_then(|id| state.waiters.get(&id)), KEPT_FOR_QUESTIONS)
            }
        };
        match waiter.filter(|waiter| waiter.queue.capacity() > kept) {
            Some(waiter) => waiter.queue.try_send(message).err().map(|error| error.into_inner()),
            None => Some(message),
        }
    }

    /// Fails every waiter, now and later.
    pub(super) fn close(&self, cause: ErrorKind) {
        let mut state = self.0.lock();
        state.closed.get_or_insert(cause);
        state.waiters.clear();
    }

    pub(super) fn cause(&self) -> Option<ErrorKind> {
        self.0.lock().closed.clone()
    }
}
