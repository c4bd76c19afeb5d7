//! A connector in memory: its settings compiled, and what has been loaded for it.

use std::{collections::HashMap, sync::Arc};

use mcp_proto::{Arguments, Json, prefetch};
use parking_lot::RwLock;
use tokio::sync::OnceCell;
use write_gate::{Expression, Judge, Policy, PolicySpec, Scope, Session, Template};

use super::{Access, Connector, ConnectorSpec, headers::Headers, links::Links};
use crate::{Error, Result, names::quote, records::Stored, sign_in::LiveAccount};

/// A connector's expressions and policy, ready to run.
pub(crate) struct Rules {
    pub(crate) headers: Headers,
    provided: Vec<(String, Template)>,
    visible_when: Option<Expression>,
    /// None for `never`.
    pub(crate) policy: Option<Arc<dyn Policy>>,
}

impl Rules {
    pub(super) fn compile(spec: &ConnectorSpec, judge: Option<&Arc<dyn Judge>>) -> Result<Self> {
        let provided = spec.provided_arguments.iter().map(|(name, value)| {
            let invalid =
                |error| Error::invalid("providedArguments", format!("{}: {error}", quote(name)));
            Ok((name.clone(), Template::compile(value).map_err(invalid)?))
        });
        let visible_when = spec.visible_when.as_deref().map(Expression::compile);
        let policy =
            (spec.approval != PolicySpec::Never).then(|| spec.approval.compile(judge.cloned()));
        Ok(Self {
            headers: Headers::compile(spec)?,
            provided: provided.collect::<Result<_>>()?,
            visible_when: visible_when
                .transpose()
                .map_err(|error| Error::invalid("visibleWhen", error))?,
            policy: policy.transpose().map_err(|error| Error::invalid("approval", error))?,
        })
    }

    /// An expression that fails hides the connector.
    pub(crate) fn is_visible(&self, session: &Session) -> bool {
        let scope = Scope { session, tool_name: "", call_id: "" };
        self.visible_when.as_ref().is_none_or(|when| when.holds(scope).unwrap_or(false))
    }

    /// Whether the same arguments could make another request in another session.
    pub(crate) fn depend_on_session(&self) -> bool {
        self.headers.depend_on_session()
            || self.provided.iter().any(|(_, template)| template.constant().is_none())
    }

    pub(crate) fn provide(&self, scope: Scope<'_>) -> Result<Arguments, String> {
        let mut provided = Arguments::default();
        for (name, template) in &self.provided {
            let value = template.render(scope).map_err(|error| {
                format!("one of the connector's provided arguments failed: {error}")
            })?;
            provided.insert(name.clone(), Json::from(&value));
        }
        // A held call is stored, and must be readable again.
        if provided.iter().any(|(_, value)| value.depth() > 0) {
            Arguments::parse(&provided.to_string()).map_err(|error| {
                format!("the connector's provided arguments are not acceptable: {error}")
            })?;
        }
        Ok(provided)
    }
}

pub(crate) struct LiveConnector {
    pub(crate) record: Stored<Connector>,
    /// Fails if the operator's configuration no longer supports the settings.
    rules: Result<Rules>,
    pub(crate) links: Arc<Links>,
    /// What callers with no credential of their own get.
    pub(crate) shared: Arc<Access>,
    pub(super) personal: RwLock<HashMap<Arc<str>, Arc<Access>>>,
    /// The account of a connector whose `auth` has the scope `app`.
    pub(crate) app_account: OnceCell<Option<Arc<LiveAccount>>>,
}

impl LiveConnector {
    /// Sessions and health carry over from `earlier` while the settings are the same.
    pub(crate) fn new(
        workspace: &str,
        record: Stored<Connector>,
        earlier: Option<&Arc<Self>>,
        judge: Option<&Arc<dyn Judge>>,
    ) -> Self {
        let same = earlier.filter(|earlier| {
            earlier.record.settings_id == record.settings_id
                && earlier.record.app_sign_in == record.app_sign_in
        });
        Self {
            rules: Rules::compile(&record.spec, judge),
            links: same.map_or_else(
                || Arc::new(Links::new(workspace, &record)),
                |same| same.links.clone(),
            ),
            shared: Arc::default(),
            personal: RwLock::default(),
            app_account: OnceCell::new(),
            record,
        }
    }

    pub(crate) fn prefetch(self: &Arc<Self>) {
        prefetch(self);
        prefetch(&self.shared);
        prefetch(&self.links);
        self.rules.iter().for_each(|rules| rules.headers.prefetch());
    }

    pub(crate) fn name(&self) -> &str {
        self.record.name()
    }

    pub(crate) fn rules(&self) -> Result<&Rules, &Error> {
        self.rules.as_ref()
    }

    /// The rules, if the connector serves this session.
    pub(crate) fn serves(&self, session: &Session) -> Option<&Rules> {
        self.rules().ok().filter(|rules| self.record.serving && rules.is_visible(session))
    }
}
