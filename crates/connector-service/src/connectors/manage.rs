//! Adding, changing and deleting connectors.

use connector_directory::Edit;
use mcp_proto::Digest;

use super::{
    Connector, ConnectorPatch, ConnectorSpec, ConnectorState, ConnectorView, Credential, Job,
    Rules, record::origin_of,
};
use crate::{
    Error, Page, Paging, Result, Right, Workspace,
    catalogue::Catalogue,
    connectors::HasConnectors,
    error::Conflict,
    error::Forbidden,
    limits::MAX_CONNECTORS,
    names::{check_connector_name, split_tool},
    ports::{Command, Target},
    records::{Record, encode},
};

/// A copy of a connector, to change and put back.
pub(crate) fn connector_to_edit(edit: &Edit<'_>, name: &str) -> Result<Connector> {
    Ok(edit.snapshot.connector(name)?.record.value.clone())
}

pub(crate) fn start_build(edit: &mut Edit<'_>, connector: &mut Connector) {
    (connector.state, connector.error) = (ConnectorState::Building, None);
    edit.put(&Job::now(connector.name()));
}

/// Forgets a connector's pins and allow-list entries.
fn forget_tools(edit: &mut Edit<'_>, name: &str) -> Result<()> {
    edit.delete_tagged::<Catalogue>(name);
    let mut settings = edit.settings()?;
    settings.write_allow_list.retain(|entry| split_tool(entry).is_none_or(|(of, _)| of != name));
    edit.put(&settings);
    Ok(())
}

impl Workspace {
    /// Adds a connector, which then builds in the background.
    pub async fn add_connector(&self, spec: ConnectorSpec) -> Result<ConnectorView> {
        self.caller.require(Right::Manage)?;
        self.put_connector(spec.name(), |existing| match existing {
            Some(_) => Err(Conflict::ConnectorExists { name: spec.name().into() }.into()),
            None => Ok(Connector::new(spec.clone(), Target::Url(spec.parse_url()?))),
        })
        .await
    }

    /// Makes a connector match the operator's file, if that has changed since it was last applied.
    /// This is the only way to a `command`, and no remote interface may offer it.
    pub async fn declare_connector(
        &self,
        spec: ConnectorSpec,
        command: Option<Command>,
    ) -> Result<ConnectorView> {
        self.caller.require(Right::Operate)?;
        let target = match command {
            Some(_) if spec.url.is_some() => {
                return Err(Error::invalid("command", "give a url or a command, not both"));
            }
            Some(command) => Target::Command(command),
            None => Target::Url(spec.parse_url()?),
        };
        let declared = Some(Digest::of([encode(&(&spec, &target))]));
        match self.snapshot.connectors().get(spec.name()) {
            Some(same) if same.record.declared == declared => return Ok(same.view()),
            _ => {}
        }
        self.put_connector(spec.name(), |existing| {
            let mut connector = match existing {
                Some(existing) => existing.revised(spec.clone(), target.clone()),
                None => Connector::new(spec.clone(), target.clone()),
            };
            connector.declared = declared;
            Ok(connector)
        })
        .await
    }

    /// Changes a connector. A new URL clears its pins, hand-set classes, confirmations and
    /// allow-list entries, and a new origin its secrets too.
    pub async fn update_connector(
        &self,
        name: &str,
        patch: ConnectorPatch,
    ) -> Result<ConnectorView> {
        self.caller.require(Right::Manage)?;
        self.put_connector(name, |existing| {
            let existing = existing.ok_or_else(|| Error::missing("connector", name))?;
            let mut spec = patch.apply(&existing.spec)?;
            if spec.name() != name {
                return Err(Error::invalid("name", "a connector cannot be renamed"));
            }
            let target = match &existing.target {
                command @ Target::Command(_) if spec.url.is_none() => command.clone(),
                _ => Target::Url(spec.parse_url()?),
            };
            if origin_of(&target) != existing.origin() {
                spec = patch.apply(&existing.spec.without_secrets())?;
            }
            Ok(existing.revised(spec, target))
        })
        .await
    }

    /// Lists and classifies a connector's tools again, in the background, and pins what it finds.
    pub async fn rebuild_connector(&self, name: &str) -> Result<ConnectorView> {
        self.caller.require(Right::Manage)?;
        self.require_connectors()?;
        // An issuer that has forgotten a client may tell only the browser.
        self.forget_client(&self.snapshot.connector(name)?.record, None).await?;
        self.directory
            .retrying(|| async {
                let mut edit = self.edit().await?;
                let mut connector = connector_to_edit(&edit, name)?;
                start_build(&mut edit, &mut connector);
                edit.put(&connector);
                edit.commit(&self.caller, format!("began to rebuild {name}")).await
            })
            .await?;
        self.start_and_view(name).await
    }

    /// Deletes a connector with its secrets, pins, confirmations and allow-list entries.
    pub async fn delete_connector(&self, name: &str) -> Result<()> {
        self.caller.require(Right::Manage)?;
        self.directory
            .retrying(|| async {
                let mut edit = self.edit().await?;
                let old = connector_to_edit(&edit, name)?;
                self.retire_accounts(&mut edit, &old, None).await?;
                forget_tools(&mut edit, name)?;
                edit.delete_tagged::<Credential>(name);
                edit.delete::<Job>(name);
                edit.delete::<Connector>(name);
                edit.commit(&self.caller, format!("deleted the connector {name}")).await
            })
            .await?;
        self.void_stale_calls(name).await;
        Ok(())
    }

    /// One connector.
    pub fn connector(&self, name: &str) -> Result<ConnectorView> {
        self.caller.require(Right::Manage)?;
        Ok(self.snapshot.connector(name)?.view())
    }

    /// The connectors, by name.
    pub fn connectors(&self, paging: &Paging) -> Result<Page<ConnectorView>> {
        self.caller.require(Right::Manage)?;
        let page = Page::by_name(self.snapshot.connectors().values(), paging, |one| one.name())?;
        Ok(page.map(|connector| connector.view()))
    }

    /// Stores what `change` makes of the connector called `name`, with all that follows from it.
    async fn put_connector(
        &self,
        name: &str,
        change: impl Fn(Option<&Connector>) -> Result<Connector>,
    ) -> Result<ConnectorView> {
        check_connector_name(name)?;
        self.directory
            .retrying(|| async {
                let mut edit = self.edit().await?;
                let old = connector_to_edit(&edit, name).ok();
                let mut new = change(old.as_ref())?;
                new.spec.name = Some(name.into());
                self.check_connector(&new)?;
                let verb = match &old {
                    Some(old) => {
                        self.follow_up(&mut edit, old, &mut new).await?;
                        "changed"
                    }
                    None if edit.snapshot.connectors().len() >= MAX_CONNECTORS => {
                        return Err(Error::limit(MAX_CONNECTORS, "connectors"));
                    }
                    None => {
                        self.require_connectors()?;
                        start_build(&mut edit, &mut new);
                        "added"
                    }
                };
                edit.put(&new);
                edit.commit(&self.caller, format!("{verb} the connector {name}")).await
            })
            .await?;
        self.void_stale_calls(name).await;
        self.start_and_view(name).await
    }

    async fn follow_up(
        &self,
        edit: &mut Edit<'_>,
        old: &Connector,
        new: &mut Connector,
    ) -> Result<()> {
        if new.origin() != old.origin() {
            edit.delete_tagged::<Credential>(old.name());
        }
        if self.retire_accounts(edit, old, Some(new)).await? {
            start_build(edit, new);
        }
        if new.epoch != old.epoch {
            self.require_connectors()?;
            forget_tools(edit, old.name())?;
        }
        // A connector that serves keeps its pins: only a rebuild or an admin's review replaces them.
        if new.settings_id != old.settings_id
            && (!new.serving || old.state != ConnectorState::Ready)
        {
            start_build(edit, new);
        }
        if new.spec.forward_principal && new.has_user_credentials {
            let credentials = Credential::tagged(self.name(), old.name());
            if self.store().count(&credentials).await? > 0 {
                return Err(Error::invalid("forwardPrincipal", "not with per-user credentials"));
            }
        }
        Ok(())
    }

    fn check_connector(&self, connector: &Connector) -> Result<()> {
        let parts = &self.service.0.parts;
        connector.spec.check()?;
        self.service.check_auth(connector)?;
        Rules::compile(&connector.spec, parts.judge.as_ref())?;
        match connector.url() {
            Some(url) => parts.upstream.check(url).map_err(|error| Error::invalid("url", error)),
            None => Ok(()),
        }
    }

    pub(crate) fn require_connectors(&self) -> Result<()> {
        if self.switches().plan_allows {
            return Ok(());
        }
        Err(Forbidden::Plan { plan: self.settings.plan.to_string() }.into())
    }

    async fn start_and_view(&self, name: &str) -> Result<ConnectorView> {
        let view = self.refreshed().await?.connector(name);
        self.service.0.job_waiting.notify_one();
        view
    }
}
