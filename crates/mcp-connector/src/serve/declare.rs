//! What the operator's files put into the database.

use anyhow::{Context, Result};
use connector_cli::{DataDir, files};
use connector_service::{
    Caller, DEFAULT_WORKSPACE, Error, NewWorkspace, Paging, Service, Workspace, ports::StoreError,
};

use crate::config::{Config, Declared};

/// Makes the first workspace, and the connectors of the configuration and of `import`.
pub(super) async fn apply(service: &Service, config: &Config, data: &DataDir) -> Result<()> {
    let first = Paging { limit: Some(1), cursor: None };
    if service.workspaces(&Caller::operator(), &first).await?.items.is_empty() {
        unless_damaged(workspace(service, DEFAULT_WORKSPACE).await).context("workspaceDefaults")?;
    }
    // Whatever becomes of them, their secrets do not stay in the open.
    let inbox = files::read_if_present(&data.inbox_file())?;
    let imported = inbox.map(|inbox| {
        std::fs::remove_file(data.inbox_file())?;
        mcp_proto::from_foreign::<Vec<Declared>>(inbox.as_bytes())
            .context("the imported connectors are damaged")
    });
    for declared in imported.transpose()?.iter().flatten().chain(&config.connectors) {
        let Some(workspace) = unless_damaged(workspace(service, declared.workspace()).await)?
        else {
            continue;
        };
        (workspace.connectors().declare(declared.spec.clone(), declared.command()).await)
            .with_context(|| format!("the connector {}", declared.spec.name()))?;
    }
    Ok(())
}

/// A damaged workspace has been reported, and must not keep the others from being served.
fn unless_damaged(found: Result<Workspace>) -> Result<Option<Workspace>> {
    match found {
        Err(error)
            if matches!(error.downcast_ref(), Some(Error::Store(StoreError::Damaged(_)))) =>
        {
            Ok(None)
        }
        found => found.map(Some),
    }
}

/// The workspace, as the operator. It is made if need be.
pub(super) async fn workspace(service: &Service, name: &str) -> Result<Workspace> {
    match service.workspace(Caller::operator(), name).await {
        Err(Error::NotFound(_)) => {
            let new = NewWorkspace { name: name.into(), ..NewWorkspace::default() };
            service.create_workspace(&Caller::operator(), new).await?;
            Ok(service.workspace(Caller::operator(), name).await?)
        }
        found => Ok(found?),
    }
}
