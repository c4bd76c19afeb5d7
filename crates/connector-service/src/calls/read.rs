//! A call that needs no person: decided from memory, sent, and recorded with one append.

use futures_util::future::BoxFuture;
use jiff::Timestamp;
use write_gate::Confirmation;

use super::{
    Answer, Intent, Status,
    answer::Ending,
    prepare::{GatedRoute, Prepared, Route},
    send::{Fate, Questions, take_seat},
    stored::StoredCall,
};
use crate::{
    Error, Result, Workspace,
    credits::Credit,
    ports::{Entry, Expect, Sent, StoreError, Transaction},
};

/// A read on its way. If its caller hangs up, dropping this still records it, and charges it if it
/// may have reached the server.
struct InFlight<'a> {
    workspace: &'a Workspace,
    intent: &'a Intent,
    route: &'a Route,
    sent: &'a Sent,
    credit: Option<Credit>,
}

impl InFlight<'_> {
    fn record(&mut self, ending: &Ending, ran: bool) -> BoxFuture<'static, Result<(), StoreError>> {
        let Intent { call_id, tool, began, .. } = self.intent;
        let entry = self.workspace.entry(call_id, tool, *began, ending);
        let charge = self.credit.take().filter(|_| ran).map(Credit::post);
        self.workspace
            .service
            .store()
            .append(Entry { credits: charge.is_some().into(), ..entry }, charge)
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        if self.credit.is_some() {
            let ran = self.sent.get();
            let status = if ran { Status::OutcomeUnknown } else { Status::Failed };
            let ending = Ending::because(status, "the caller cancelled the call");
            drop(self.record(&ending.of_tool(self.route.tool()), ran));
        }
    }
}

impl Workspace {
    /// `place` is what is expected under the call's id, should it have to be stored.
    pub(super) async fn read(
        &self,
        intent: &Intent,
        prepared: Prepared,
        place: Expect,
    ) -> Result<Answer> {
        let Prepared { route, cleared, credit, provided, envelope } = prepared;
        // Preparing may have waited, and the settings may have changed meanwhile.
        if !route.is_current() {
            return Err(Error::Stale);
        }
        let permit = cleared.permit(None).map_err(|refusal| Box::new(Ending::from(refusal)));
        let (permit, seat) = match permit.and_then(|permit| Ok((permit, take_seat(&route)?))) {
            Ok(leave) => leave,
            Err(ending) => return self.answer_free(intent, *ending).await,
        };
        let sent = &Sent::default();
        let mut in_flight = InFlight { workspace: self, intent, route: &route, sent, credit };
        let (fate, ending) =
            self.send((permit, seat), sent, &route, &envelope, None, &intent.context).await;
        if ending.is_retried {
            in_flight.credit = None;
            return Err(Error::Stale);
        }
        in_flight.record(&ending, !matches!(fate, Fate::Unrun(_))).await?;
        if let Fate::Asked(questions, link) = fate {
            let call = route.call(route.own_arguments(intent), &provided);
            let expires = self.answer_by(&route, &questions);
            let confirmation =
                Confirmation::read_awaiting_input(&call, route.binding(self), expires);
            let stored = StoredCall::new(self, intent, &route, provided, confirmation);
            return Box::pin(self.store_asked_read(stored, *questions, link, place)).await;
        }
        let mut answer = ending.into_answer(intent.call_id.clone(), &intent.tool);
        self.cap(&mut answer, route.max_output_bytes()).await;
        Ok(answer)
    }

    /// When the chance to answer `questions` ends.
    pub(super) fn answer_by(&self, route: &Route, questions: &Questions) -> Timestamp {
        let ttl = self.service.config().confirmation_ttl;
        let open_for = questions.open_on.as_ref().map(|_| route.call_timeout());
        Timestamp::now() + open_for.map_or(ttl, |open_for| open_for.min(ttl))
    }

    async fn store_asked_read(
        &self,
        mut stored: StoredCall,
        questions: Questions,
        link: std::sync::Arc<connector_registry::Session>,
        place: Expect,
    ) -> Result<Answer> {
        (stored.is_paid, stored.is_billed, stored.rounds) = (true, true, 1);
        stored.questions = Some(questions);
        let mut transaction = Transaction::default();
        transaction.put(self.name(), &stored, place);
        match self.store().commit(transaction).await {
            // Starting again would run and charge the read twice.
            Err(StoreError::Conflict) => return Err(StoredCall::conflict(&stored.id)),
            committed => committed?,
        };
        self.keep_open(&stored, link);
        Ok(self.present(&stored, None).await)
    }
}
