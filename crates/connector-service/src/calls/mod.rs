//! The one path that every call takes, whichever interface it came in by.
//!
//! [`prepare`] takes a call through the gates. A read then goes straight to [`read`]. Anything
//! that needs a person is stored by [`hold`], decided in [`decide`], picked up again in [`resume`]
//! and sent by [`run`].

mod answer;
mod decide;
mod hold;
mod lapse;
mod output;
mod overflow;
mod policy;
mod prepare;
mod pulse;
mod read;
mod request;
mod resume;
mod run;
mod send;
mod stored;
mod trace;
mod view;

pub use answer::{Answer, CallView};
pub(crate) use lapse::StaleCalls;
pub use output::{FilePart, UNTRUSTED_LABEL};
pub use overflow::OutputPart;
use prepare::Halt;
pub use pulse::Pulse;
use request::Intent;
pub use request::{CallContext, CallRequest};
use resume::Pursuit;
use trace::OpenSpan;
pub use view::{ConfirmationView, Earlier};

use crate::{Result, Right, Status, Workspace, records::Stored};

/// How far a request got before it had to wait, if it did.
enum Begun {
    Answered(Box<Answer>),
    Stored(Pursuit),
}

impl Workspace {
    /// Calls a tool. Dropping the future cancels a read; a write that has begun is still settled.
    pub async fn call(&self, request: CallRequest, mut context: CallContext) -> Result<Answer> {
        self.caller.require(Right::Call)?;
        self.service.0.limiter.admit(self.name(), &self.caller)?;
        let span = self.trace_call(&mut context);
        let intent = Intent::new(request, context, &self.caller)?;
        let begin = || async { self.latest().await?.begin(&intent).await };
        let answer = match self.directory.retrying(begin).await? {
            Begun::Answered(answer) => Ok(*answer),
            Begun::Stored(pursuit) => {
                Box::pin(self.pursue(pursuit, intent.wait, &intent.context)).await
            }
        };
        OpenSpan::answered(span, answer)
    }

    async fn begin(&self, intent: &Intent) -> Result<Begun> {
        let mut lapsed = None;
        if intent.is_named
            && let Some(stored) = Box::pin(self.load_call(&intent.call_id)).await?
        {
            stored.check_repeat(&self.caller, intent)?;
            if !stored.can_be_held_again(intent.began) {
                return Ok(Begun::Stored(Pursuit::of(stored.id.clone())));
            }
            lapsed = Some(Box::new(stored));
        }
        let lapsed = lapsed.as_deref();
        let answer = match self.prepare(intent, None).await {
            Ok(prepared) if prepared.cleared.is_held() => {
                return Box::pin(self.hold(intent, prepared, lapsed)).await.map(Begun::Stored);
            }
            Ok(prepared) => self.read(intent, prepared, Stored::expectation(lapsed)).await?,
            Err(Halt::Ended(ending)) => {
                // No gate stands between a caller and the result of a call that it joined.
                if intent.is_named
                    && let Some(joined) = Box::pin(self.joined_call(&intent.call_id)).await?
                    && joined.is_paid
                    && joined.check_repeat(&self.caller, intent).is_ok()
                {
                    return Ok(Begun::Stored(Pursuit::of(joined.id.clone())));
                }
                self.answer_free(intent, *ending).await?
            }
            Err(Halt::Error(error)) => return Err(error),
        };
        Ok(Begun::Answered(Box::new(answer)))
    }
}
