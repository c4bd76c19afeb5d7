//! Signing out.

use connector_model::{
    AuthScope, Error, Result, Right, SignedOut, names::check_label, ports::Expect, records::Stored,
};

use super::{
    Holder, SignIns,
    complete::GrantEdit,
    grant::{self, Grant},
    revocation::{FIRST_PAUSE, Revocation, revoke},
};

impl SignIns {
    /// Ends the caller's own grant or the app's. An admin may name another `user`.
    pub async fn sign_out(&self, name: &str, user: Option<&str>) -> Result<SignedOut> {
        let tenant = &self.0;
        let holder = match user {
            Some(user) if tenant.caller.user().is_none_or(|own| **own != *user) => {
                tenant.caller.require(Right::Manage)?;
                check_label("user", user)?;
                if tenant.connector(name)?.record.oauth()?.1.scope() == AuthScope::App {
                    return Err(Error::invalid("user", format!("{name} is signed in as the app")));
                }
                Holder { connector: name.into(), user: Some(user.into()) }
            }
            _ => self.holder_in(name)?.1,
        };
        let Some(revocation) = tenant.directory.retrying(|| self.end_grant(&holder)).await? else {
            return Ok(SignedOut { was_signed_in: false, revoked: false, reason: None });
        };
        let reason = match revoke(&tenant.registry, tenant.name(), &revocation).await? {
            Ok(true) => None,
            Ok(false) => Some("the issuer offers no way to revoke tokens".into()),
            Err(error) => Some(format!("{error}; revoking will be tried again for a day")),
        };
        Ok(SignedOut { was_signed_in: true, revoked: reason.is_none(), reason })
    }

    async fn end_grant(&self, holder: &Holder) -> Result<Option<Stored<Revocation>>> {
        let tenant = &self.0;
        let (mut edit, connector) = GrantEdit::begin(tenant, holder).await?;
        let Some(old) = grant::load(tenant, &connector, holder).await? else { return Ok(None) };
        let Some(tokens) = old.tokens.clone() else { return Ok(None) };
        // What stays behind keeps the old grant's confirmations from serving the next.
        let mut vacant = Grant::new(holder.clone(), old.terms, None, tenant.now());
        vacant.lineage = Some(vacant.id.clone());
        edit.transaction().put(tenant.name(), &vacant, Expect::Revision(old.revision));
        // This request asks the issuer itself, so the background need not yet.
        let mut value = Revocation::new(holder.clone(), tokens, tenant.now());
        value.due += FIRST_PAUSE;
        let revision = edit.transaction().put(tenant.name(), &value, Expect::Anything);
        let what = format!("signed {} out of {}", holder.describe(), holder.connector);
        edit.commit(tenant, connector, &vacant, what).await?;
        Ok(Some(Stored { value, revision }))
    }
}
