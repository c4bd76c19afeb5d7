//! Finding out who is asking.

use mcp_proto::{Digest, Forwarded};

use super::sessions::is_session_token;
use crate::{Caller, Error, Result, Service, error::Forbidden};

impl Service {
    /// Checks a key or a session token, and the value of the `eve-forwarded-principal` header
    /// if one came with it.
    pub async fn authenticate(&self, key: &str, forwarded: Option<&[u8]>) -> Result<Caller> {
        let hash = Digest::of([key]);
        let (caller, forwarder) = if self.0.operator_key == Some(hash) {
            (Caller::operator(), false)
        } else if is_session_token(key) {
            (Box::pin(self.member_of_session(key)).await?, false)
        } else {
            let bearer = self.find_key(key, &hash).await?;
            (bearer.caller, bearer.key.forwarder)
        };
        match forwarded {
            None => Ok(caller),
            Some(_) if !forwarder => Err(Forbidden::NotAForwarder.into()),
            Some(header) => caller.forwarding(Forwarded::decode(header).map_err(Error::malformed)?),
        }
    }
}
