//! A connector as it is stored, and as admins see it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use mcp_proto::Digest;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{ConnectorSpec, Health, LiveConnector};
use crate::{
    Class, ToolChanges,
    names::random_id,
    ports::{Index, ServerInfo, Target},
    records::{Record, encode},
};

/// Where a connector's last build stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ConnectorState {
    /// Its tools are being listed and classified. One that was ready goes on serving.
    Building,
    /// It serves calls.
    Ready,
    /// It serves nothing.
    Failed,
}

/// A connector, without its secrets.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConnectorView {
    /// Its settings.
    #[serde(flatten)]
    pub spec: ConnectorSpec,
    /// The program, if it runs one in place of a URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// Whether it has a token.
    pub has_token: bool,
    /// The names of its headers.
    pub header_names: Vec<String>,
    /// Where its last build stands.
    pub state: ConnectorState,
    /// Why it failed.
    pub error: Option<String>,
    /// What its last good build found.
    #[serde(flatten)]
    pub built: Option<Built>,
    /// How its server has been answering this replica.
    pub health: Health,
    /// When it was added.
    #[schemars(with = "String")]
    pub created_at: Timestamp,
}

/// What a build found.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Built {
    /// When it ended.
    #[schemars(with = "String")]
    pub built_at: Timestamp,
    /// What the server says of itself.
    pub server: ServerInfo,
    /// How many tools are pinned.
    pub tool_count: usize,
    /// How they differ from those of the build before.
    pub changes: Option<ToolChanges>,
    /// How many tools the server has since changed, added or removed.
    pub pending_changes: usize,
    /// Whether the server lists its tools only after a sign-in.
    pub sign_in_required: bool,
}

/// A class that a person chose, and the definition that they chose it for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct HandSet {
    pub(crate) class: Class,
    pub(crate) fingerprint: Digest,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ToolSetting {
    pub(crate) disabled: bool,
    pub(crate) hand_set: Option<HandSet>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Connector {
    pub(crate) spec: ConnectorSpec,
    pub(crate) target: Target,
    /// New with each target. Catalogues are stored under it, so none can outlive its server.
    pub(crate) epoch: String,
    /// New with each change that bears on a call. Confirmations and sessions are bound to it.
    pub(crate) settings_id: String,
    /// The declaration in the operator's file that it was last made from.
    pub(super) declared: Option<Digest>,
    pub(crate) state: ConnectorState,
    pub(crate) serving: bool,
    pub(crate) error: Option<String>,
    pub(crate) built: Option<Built>,
    /// By the name that the server gives the tool.
    pub(crate) tools: BTreeMap<String, ToolSetting>,
    /// False spares every user's first call a look for a credential.
    pub(crate) has_user_credentials: bool,
    /// New with each sign-in and sign-out of the app. Sessions are bound to it.
    pub(crate) app_sign_in: Option<std::sync::Arc<str>>,
    created: Timestamp,
}

impl Record for Connector {
    const KIND: &'static str = "connector";

    fn key(&self) -> String {
        self.name().into()
    }

    fn index(&self) -> Index {
        Index { created: self.created, ..Index::default() }
    }
}

impl Connector {
    pub(super) fn new(spec: ConnectorSpec, target: Target) -> Self {
        Self {
            spec,
            target,
            epoch: random_id(""),
            settings_id: random_id(""),
            declared: None,
            state: ConnectorState::Building,
            serving: false,
            error: None,
            built: None,
            tools: BTreeMap::new(),
            has_user_credentials: false,
            app_sign_in: None,
            created: Timestamp::now(),
        }
    }

    pub(crate) fn name(&self) -> &str {
        self.spec.name()
    }

    pub(crate) fn url(&self) -> Option<&Url> {
        match &self.target {
            Target::Url(url) => Some(url),
            Target::Command(_) => None,
        }
    }

    /// The only place where its secrets may go.
    pub(crate) fn origin(&self) -> String {
        origin_of(&self.target)
    }

    /// This connector with other settings. A new target forgets all that was known of the old.
    pub(super) fn revised(&self, spec: ConnectorSpec, target: Target) -> Self {
        if server_of(&target) != server_of(&self.target) {
            let same_origin = origin_of(&target) == self.origin();
            let has_user_credentials = self.has_user_credentials && same_origin;
            return Self { created: self.created, has_user_credentials, ..Self::new(spec, target) };
        }
        let bearing = |spec: &ConnectorSpec, target: &Target| {
            encode(&(ConnectorSpec { description: String::new(), ..spec.clone() }, target))
        };
        let mut revised = Self { spec, target, ..self.clone() };
        if bearing(&revised.spec, &revised.target) != bearing(&self.spec, &self.target) {
            revised.settings_id = random_id("");
        }
        revised
    }
}

pub(super) fn origin_of(target: &Target) -> String {
    match target {
        Target::Url(url) => url.origin().ascii_serialization(),
        Target::Command(_) => String::new(),
    }
}

/// What makes one server another. A command's environment is its credential, not its identity.
fn server_of(target: &Target) -> Vec<u8> {
    match target {
        Target::Url(url) => encode(url),
        Target::Command(command) => encode(&(&command.program, &command.args, &command.cwd)),
    }
}

impl LiveConnector {
    pub(super) fn view(&self) -> ConnectorView {
        let record = &self.record;
        let unusable = self.rules().err();
        ConnectorView {
            spec: record.spec.without_secrets(),
            command: match &record.target {
                Target::Command(command) => Some(command.program.clone()),
                Target::Url(_) => None,
            },
            has_token: record.spec.token.is_some(),
            header_names: record.spec.headers.keys().cloned().collect(),
            state: if unusable.is_some() { ConnectorState::Failed } else { record.state },
            error: unusable.map(ToString::to_string).or_else(|| record.error.clone()),
            built: record.built.clone(),
            health: self.links.health(),
            created_at: record.created,
        }
    }
}
