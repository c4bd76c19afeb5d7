//! OAuth: signing in to a connector's server, as a user or as the app.
//!
//! A server's demand for a token is met in [`demand`]. A person then signs in through [`consent`],
//! and [`attach`] makes the tokens an [`account`], which [`refresh`] keeps alive until [`sign_out`].

mod account;
mod attach;
mod consent;
mod demand;
mod history;
mod option;
mod refresh;
mod sign_out;

pub(crate) use account::LiveAccount;
pub use attach::{SignInProof, SignInView};
pub use consent::{Consent, ConsentFailure, NewSignIn, Return, StartedSignIn};
pub(crate) use demand::Shortfall;
pub use sign_out::SignedOut;

use crate::{Auth, AuthScope, Error, Result, Service, ports::Authorizer};

/// The path of a return URL on the browser's own machine, which needs no registering.
const LOOPBACK_RETURN_PATH: &str = "/signed-in";

impl Service {
    /// The client id metadata document, if issuers could fetch one from the public URL.
    pub fn client_document(&self) -> Option<serde_json::Value> {
        self.authorizer().ok()?.client_document()
    }

    fn authorizer(&self) -> Result<&dyn Authorizer> {
        let missing = || Error::invalid("auth", "this service was started without OAuth");
        self.0.parts.authorizer.as_deref().ok_or_else(missing)
    }
}
