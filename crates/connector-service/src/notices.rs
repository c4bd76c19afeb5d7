//! The list of notices.

use connector_model::notices::Posted;

use crate::{Notice, Page, Paging, Result, Right, Workspace, records::Record};

impl Workspace {
    /// Notices of builds, changed tools and credits, newest first.
    pub async fn notices(&self, paging: &Paging) -> Result<Page<Notice>> {
        self.caller.require(Right::Observe)?;
        let general = Posted::tagged(self.name(), Posted::LISTED);
        Ok(self
            .service
            .store()
            .page::<Posted>(&general, paging)
            .await?
            .map(|posted| posted.value.notice))
    }
}
