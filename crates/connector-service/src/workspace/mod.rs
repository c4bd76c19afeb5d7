//! A caller's way into one workspace.

mod lifecycle;
mod settings;

use std::borrow::Cow;

use connector_directory::{Context, Settings};

use crate::{Caller, ConnectorSpec, ConnectorView, Connectors, Result, Service, SignIns, Tools};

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
        let context = self.0.directory.enter(caller, name).await?;
        self.0.registry.note_use(&context);
        Ok(Workspace { service: self.clone(), context })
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

    /// Its connectors.
    pub fn connectors(&self) -> Connectors {
        self.service.0.registry.connectors(&self.context)
    }

    /// Its tools.
    pub fn tools(&self) -> Tools {
        self.service.0.registry.tools(&self.context)
    }

    /// The OAuth sign-ins to its connectors.
    pub fn sign_ins(&self) -> SignIns {
        self.service.0.registry.sign_ins(&self.context)
    }

    /// Short for [`Connectors::add`].
    pub async fn add_connector(&self, spec: ConnectorSpec) -> Result<ConnectorView> {
        self.connectors().add(spec).await
    }

    /// Short for [`Connectors::get`].
    pub fn connector(&self, name: &str) -> Result<ConnectorView> {
        self.connectors().get(name)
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
