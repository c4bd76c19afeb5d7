//! Rights that are lost on one replica while a request is under way on another.

use connector_service::{Caller, Error, NewKey, Paging, Role, Service, Workspace};
use serde_json::json;

use crate::rig::{Rig, WORKSPACE, from};

async fn enter(service: &Service, key: &str) -> Workspace {
    let caller = service.authenticate(key, None).await.unwrap();
    service.workspace(caller, WORKSPACE).await.unwrap()
}

async fn issue_key(admin: &Workspace) -> Result<(), Error> {
    admin.keys().create(NewKey::new("next", Role::Agent)).await.map(drop)
}

#[tokio::test]
async fn a_key_that_was_revoked_meanwhile_commits_no_edit() {
    let rig = Rig::new().await;
    let (operator, workspace, other) = (Caller::operator(), rig.workspace().await, rig.replica());
    let own = workspace.keys().create(NewKey::new("own", Role::Admin)).await.unwrap();
    let global = rig.service.keys(&operator).create(NewKey::new("all", Role::Admin)).await.unwrap();
    let admins = [enter(&other, own.key.expose()).await, enter(&other, global.key.expose()).await];
    for admin in &admins {
        issue_key(admin).await.unwrap();
    }
    workspace.keys().revoke(&own.view.id).await.unwrap();
    rig.service.keys(&operator).revoke(&global.view.id).await.unwrap();
    for admin in &admins {
        assert!(matches!(issue_key(admin).await, Err(Error::Unauthenticated(_))));
    }
    assert_eq!(workspace.keys().list(&Paging::default()).await.unwrap().items.len(), 2);
}

#[tokio::test]
async fn nor_does_a_member_who_was_demoted() {
    let rig = Rig::new().await;
    let (workspace, other) = (rig.workspace().await, rig.replica());
    let ann = from(json!({ "email": "ann@example.com", "role": "admin" }));
    let invited = workspace.members().add(ann).await.unwrap();
    let token = invited.link.expose().split_once("token=").unwrap().1;
    let session = other.passwords().set(token, &"a long password".into()).await.unwrap();
    let admin = enter(&other, session.token.expose()).await;
    issue_key(&admin).await.unwrap();
    workspace.members().set_role("Ann@example.com", Role::Approver).await.unwrap();
    assert!(matches!(issue_key(&admin).await, Err(Error::Unauthenticated(_))));
}
