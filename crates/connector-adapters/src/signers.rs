//! Lends a session the DPoP keys of the tokens that pass through it.

use std::sync::Arc;

use connector_model::ports::{Envelope, Signer};
use http::{HeaderMap, HeaderValue, Method, header::AUTHORIZATION};
use parking_lot::RwLock;
use url::Url;

/// Requests made just before and just after a refresh overlap.
const KEPT: usize = 4;

/// Each signer under its token's `Authorization` value, the newest first.
#[derive(Default)]
pub(crate) struct Signers(RwLock<Vec<(HeaderValue, Arc<dyn Signer>)>>);

impl Signers {
    pub(crate) fn forget(&self) {
        self.0.write().clear();
    }

    pub(crate) fn learn(&self, Envelope { headers, signer, .. }: &Envelope) {
        if let Some(signer) = signer
            && let Some(token) = headers.get(AUTHORIZATION)
            && !self.0.read().iter().any(|(known, _)| known == token)
        {
            let mut known = self.0.write();
            known.insert(0, (token.clone(), signer.clone()));
            known.truncate(KEPT);
        }
    }
}

impl mcp_transport::Signer for Signers {
    fn sign(&self, method: &Method, url: &Url, headers: &mut HeaderMap) {
        let known = self.0.read();
        let own = known.iter().find(|(token, _)| headers.get(AUTHORIZATION) == Some(token));
        if let Some((_, signer)) = own {
            signer.sign(method, url, headers);
        }
    }

    fn observe(&self, headers: &HeaderMap) -> bool {
        self.0.read().iter().filter(|(_, signer)| signer.observe(headers)).count() > 0
    }
}
