//! The notices that stay to be read after they have been passed on.

use connector_directory::Context;
use connector_model::{Notice, Page, Paging, Result, Right, notices::Posted, records::Record};

/// A workspace's notices of builds, changed tools and credits.
#[derive(Clone, Copy)]
pub struct Notices<'a>(&'a Context);

impl<'a> Notices<'a> {
    /// Those of the workspace that `context` is in.
    pub fn of(context: &'a Context) -> Self {
        Self(context)
    }

    /// All of them, newest first.
    pub async fn list(self, paging: &Paging) -> Result<Page<Notice>> {
        self.0.caller.require(Right::Observe)?;
        let listed = Posted::tagged(self.0.name(), Posted::LISTED);
        Ok(self.0.store().page::<Posted>(&listed, paging).await?.map(|posted| posted.value.notice))
    }
}
