//! A connector in memory: its settings compiled, and what has been loaded for it.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use connector_directory::{Section, Snapshot};
use mcp_proto::{Arguments, Json};
use parking_lot::RwLock;
use smol_str::SmolStr;
use tokio::sync::OnceCell;
use write_gate::{Expression, Judge, Policy, PolicySpec, Scope, Session, Template};

use super::{Access, Connector, ConnectorSpec, headers::Headers, links::Links};
use crate::{
    Error, Result,
    names::quote,
    ports::{Address, Row},
    records::{Record, Stored},
    sign_in::LiveAccount,
};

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

/// A workspace's connectors, by name.
#[derive(Clone)]
pub(crate) struct LiveConnectors {
    by_name: BTreeMap<SmolStr, Arc<LiveConnector>>,
    judge: Option<Arc<dyn Judge>>,
}

impl LiveConnectors {
    pub(crate) fn new(judge: Option<Arc<dyn Judge>>) -> Self {
        Self { by_name: BTreeMap::new(), judge }
    }
}

impl Section for LiveConnectors {
    fn kind(&self) -> &'static str {
        Connector::KIND
    }

    fn put(&mut self, row: &Row, earlier: &Snapshot) -> Result<()> {
        let Address { scope, key, .. } = &row.address;
        let connector = match earlier.connectors().get(key.as_str()) {
            Some(same) if same.record.revision == row.revision => same.clone(),
            old => {
                Arc::new(LiveConnector::new(scope, Stored::decode(row)?, old, self.judge.as_ref()))
            }
        };
        self.by_name.insert(key.into(), connector);
        Ok(())
    }

    fn remove(&mut self, key: &str) {
        self.by_name.remove(key);
    }
}

/// The connectors in a snapshot.
pub(crate) trait HasConnectors {
    fn connectors(&self) -> &BTreeMap<SmolStr, Arc<LiveConnector>>;

    fn connector(&self, name: &str) -> Result<&Arc<LiveConnector>> {
        self.connectors().get(name).ok_or_else(|| Error::missing("connector", name))
    }
}

impl HasConnectors for Snapshot {
    fn connectors(&self) -> &BTreeMap<SmolStr, Arc<LiveConnector>> {
        &self.section::<LiveConnectors>().by_name
    }
}
