//! The event stream that tells open pages when to look again.

use std::{convert::Infallible, time::Duration};

use axum::response::{
    IntoResponse, Sse,
    sse::{Event, KeepAlive},
};
use connector_service::{Attendance, Error, Pulse};
use futures_util::{StreamExt, stream};

use crate::{Page, visit::Visit};

/// However busy the workspace, its pages are refreshed no more often than this.
const SHORTEST_GAP: Duration = Duration::from_millis(200);

struct Watch {
    visit: Visit,
    last: Option<Pulse>,
    _attendance: Attendance,
}

/// Sends the number of waiting calls at once, and again whenever anything has changed.
pub(crate) async fn events(visit: Visit) -> Page {
    let service = visit.service.clone();
    let watch = Watch { _attendance: visit.workspace.presence().attend()?, visit, last: None };
    let changes = stream::unfold(watch, |mut watch| async move {
        let pulse = watch.next_change().await.ok()?;
        watch.last = Some(pulse);
        let event = Event::default().data(pulse.waiting.to_string());
        Some((Ok::<_, Infallible>(event), watch))
    });
    let changes = changes.take_until(async move { service.stopping().await });
    let unbuffered = [("x-accel-buffering", "no")];
    Ok((unbuffered, Sse::new(changes).keep_alive(KeepAlive::default())).into_response())
}

impl Watch {
    /// Fails once the session has ended or lost its rights.
    async fn next_change(&self) -> Result<Pulse, Error> {
        let Visit { service, member, workspace, .. } = &self.visit;
        loop {
            if self.last.is_some() {
                tokio::time::sleep(SHORTEST_GAP).await;
            }
            let activity = workspace.activity();
            let caller = service.sessions().member(member.token.expose()).await?;
            let pulse = service.workspace(caller, workspace.name()).await?.calls().pulse().await?;
            if self.last != Some(pulse) {
                return Ok(pulse);
            }
            activity.await;
        }
    }
}
