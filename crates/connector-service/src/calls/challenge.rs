//! Calls that meet a demand for a token, on a connector that has `auth`.

use bytes::Bytes;
use mcp_proto::ToolResult;
use write_gate::{Effect, Unrun};

use super::{Status, answer::Ending, prepare::Route, send::Fate};
use crate::{
    Workspace,
    connectors::{Access, LiveConnector},
    ports::{Envelope, Reply, UpstreamError},
    sign_in::Shortfall,
};

const SIGNED_IN: &str =
    r#"{"content":[{"type":"text","text":"Signed in. Search again for this connector's tools."}]}"#;

impl Workspace {
    /// What becomes of a call whose `reply` asks for a token. None for any other reply.
    pub(super) async fn meet_challenge(
        &self,
        route: &Route,
        sent: &Envelope,
        reply: &Result<Reply, UpstreamError>,
    ) -> Option<(Fate, Ending)> {
        let Route { connector, access, .. } = route;
        // A challenge in a result comes from the tool, so it does not prove that nothing ran.
        let (challenge, is_unrun) = match reply {
            Err(UpstreamError::Unauthorized { challenge, .. }) => (challenge.as_deref(), true),
            Ok(Reply::Complete(result)) if result.challenge().is_some() => {
                (result.challenge(), false)
            }
            Ok(_) | Err(UpstreamError::Answered { .. }) => {
                Self::token_accepted(connector, access);
                return None;
            }
            Err(_) => return None,
        };
        let is_spent = !is_unrun && route.tool().effect() == Effect::Write;
        let renewed = Box::pin(self.token_rejected(connector, access, sent, challenge)).await;
        let mut ending = match renewed {
            Ok(()) => Ending {
                is_retried: !is_spent,
                ..Ending::because(Status::Failed, "the server needed a new token; call again")
            },
            Err(shortfall) => Box::pin(self.fall_short(connector, shortfall)).await,
        };
        if let (Some(reason), true) = (&mut ending.reason, is_spent) {
            reason.push_str(", as a new call: this one reached the tool, and is not sent twice");
        }
        Some((if is_unrun { Fate::Unrun(Unrun::Unauthorized) } else { Fate::Answered }, ending))
    }

    pub(super) async fn fall_short(&self, connector: &LiveConnector, why: Shortfall) -> Ending {
        let asked = match why {
            Shortfall::SignIn { reason, challenge } => {
                self.ask_to_sign_in(&connector.record, &reason, challenge).await
            }
            Shortfall::Failed(reason) => return Ending::because(Status::Failed, reason),
        };
        match asked {
            Ok((reason, link)) => Ending {
                sign_in_url: Some(link),
                ..Ending::because(Status::SignInRequired, reason)
            },
            Err(error) => Ending::because(Status::Failed, error.for_caller()),
        }
    }

    /// The answer to calling a connector by its own name, which stands for signing in to it.
    pub(super) async fn call_by_name(&self, connector: &LiveConnector, access: &Access) -> Ending {
        match self.present_token(connector, access, &mut Envelope::default()).await {
            Ok(true) => Ending {
                result: ToolResult::parse(Bytes::from_static(SIGNED_IN.as_bytes())).ok(),
                ..Ending::new(Status::Completed, None)
            },
            Ok(false) => self.fall_short(connector, Shortfall::not_signed_in()).await,
            Err(shortfall) => self.fall_short(connector, shortfall).await,
        }
    }
}
