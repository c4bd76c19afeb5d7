//! A caller's way into one workspace.

mod allow_list;
mod lifecycle;
mod settings;

use std::borrow::Cow;

use connector_directory::{Context, Settings};

use crate::{Caller, Result, Service};

/// One workspace, as one caller may use it. Take a new one for each request.
#[derive(Clone)]
pub struct Workspace {
    pub(crate) service: Service,
    pub(crate) context: Context,
}

impl std::ops::Deref for Workspace {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

impl Service {
    /// Enters a workspace. To a caller from another workspace, it does not exist.
    pub async fn workspace(&self, caller: Caller, name: &str) -> Result<Workspace> {
        Ok(Workspace {
            service: self.clone(),
            context: self.0.directory.enter(caller, name).await?,
        })
    }
}

impl Workspace {
    /// Its name.
    pub fn name(&self) -> &str {
        self.context.name()
    }

    /// Who is in it.
    pub fn caller(&self) -> &Caller {
        &self.context.caller
    }

    /// The same workspace with its latest settings. Fails if the caller has lost its rights.
    pub async fn refreshed(&self) -> Result<Self> {
        self.acting_as(self.caller.clone()).await
    }

    pub(crate) async fn acting_as(&self, caller: Caller) -> Result<Self> {
        Ok(Self { service: self.service.clone(), context: self.context.acting_as(caller).await? })
    }

    pub(crate) async fn latest(&self) -> Result<Cow<'_, Self>> {
        if self.is_current() {
            return Ok(Cow::Borrowed(self));
        }
        Box::pin(self.refreshed()).await.map(Cow::Owned)
    }
}
