//! Credentials that are good for one HTTP request only.

use http::{HeaderMap, Method};
use url::Url;

/// Adds a proof, such as DPoP's, to each HTTP request: handshakes, redirects and retries too.
pub trait Signer: Send + Sync {
    /// Has the last word on the headers of one request.
    fn sign(&self, method: &Method, url: &Url, headers: &mut HeaderMap);

    /// Sees the headers of each response, and says whether they change the next proof, as a nonce
    /// does. If so, a request that was refused with 401 is made once more.
    fn observe(&self, headers: &HeaderMap) -> bool;
}
