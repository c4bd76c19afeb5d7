//! Counting tries at an address, on all replicas, whether or not anyone has that address.

use jiff::Timestamp;
use mcp_proto::Digest;
use serde::{Deserialize, Serialize};

use crate::{
    Result, Service,
    error::TooMany,
    limits::{ATTEMPT_WINDOW, MAX_RESET_REQUESTS, MAX_SIGN_IN_ATTEMPTS},
    ports::{Index, Transaction},
    records::{ROOT, Record, Stored},
};

#[derive(Clone, Copy)]
pub(super) enum Attempt {
    SignIn,
    /// From a device that has signed in before. Strangers cannot use these up.
    KnownSignIn,
    Reset,
}

impl Attempt {
    fn key(self, workspace: &str, email: &str) -> String {
        Digest::of([self.terms().1, workspace, email]).to_string()
    }

    fn terms(self) -> (u32, &'static str) {
        match self {
            Self::SignIn => (MAX_SIGN_IN_ATTEMPTS, "attempts to sign in"),
            Self::KnownSignIn => (MAX_SIGN_IN_ATTEMPTS, "attempts to sign in from known devices"),
            Self::Reset => (MAX_RESET_REQUESTS, "requests for a link"),
        }
    }

    pub(super) fn forget(self, transaction: &mut Transaction, workspace: &str, email: &str) {
        transaction.delete::<Tally>(ROOT, &self.key(workspace, email));
    }
}

#[derive(Serialize, Deserialize)]
struct Tally {
    key: String,
    count: u32,
    since: Timestamp,
}

impl Record for Tally {
    const KIND: &'static str = "attempts";

    fn key(&self) -> String {
        self.key.clone()
    }

    fn index(&self) -> Index {
        let expires = Some(self.since + ATTEMPT_WINDOW);
        Index { created: self.since, expires, ..Index::default() }
    }
}

impl Service {
    /// Counts an attempt before it is made, so that parallel ones cannot pass the limit.
    pub(super) async fn count_attempt(
        &self,
        attempt: Attempt,
        workspace: &str,
        email: &str,
    ) -> Result<()> {
        let (key, (most, what)) = (attempt.key(workspace, email), attempt.terms());
        self.0
            .directory
            .retrying(|| async {
                let now = Timestamp::now();
                let found = self.store().load::<Tally>(ROOT, &key).await?;
                let open = found.as_ref().filter(|tally| tally.since + ATTEMPT_WINDOW > now);
                let (count, since) = open.map_or((0, now), |tally| (tally.count, tally.since));
                if count >= most {
                    let minutes = now.duration_until(since + ATTEMPT_WINDOW).as_mins() + 1;
                    return Err(TooMany::Attempts { what, minutes }.into());
                }
                let mut transaction = Transaction::default();
                let tally = Tally { key: key.clone(), count: count + 1, since };
                transaction.put(ROOT, &tally, Stored::expectation(found.as_ref()));
                self.store().commit(transaction).await?;
                Ok(())
            })
            .await
    }
}
