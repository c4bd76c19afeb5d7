//! Listing a server's tools and deciding what each of them is.

use std::collections::{HashMap, HashSet};

use classifier::{Classifier, Verdict};
use mcp_proto::{SetAside, Tool, ToolList, text::clean};
use tokio::time::timeout;

use super::{Catalogue, Pinned, alias::qualify};
use crate::{
    Class, Error, Workspace,
    connectors::{Access, LiveConnector},
    limits::{
        CLASSIFYING_TIMEOUT, LISTING_TIMEOUT, MAX_DESCRIPTION_CHARS, MAX_LABEL_BYTES,
        MAX_TOOL_BYTES,
    },
    ports::{Envelope, Fault, Listing, ServerInfo, UpstreamError},
    records::encode,
    sign_in::Shortfall,
};

const MAX_REASON_CHARS: usize = 500;
/// New tokens that one listing tries.
const MAX_RENEWALS: u32 = 3;

/// Why a connector's tools could not be had.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ListingError {
    #[error(transparent)]
    Upstream(#[from] UpstreamError),
    #[error(transparent)]
    Credential(#[from] Shortfall),
    #[error(transparent)]
    Service(#[from] Error),
}

/// Definitions that `known` has keep their verdicts.
async fn pin(
    connector: &str,
    list: ToolList,
    classifier: &dyn Classifier,
    known: Option<&Catalogue>,
) -> crate::Result<(Vec<Pinned>, Vec<SetAside>)> {
    let known: HashMap<_, _> = (known.into_iter().flat_map(Catalogue::classified))
        .map(|pinned| (pinned.fingerprint, pinned.verdict.clone()))
        .collect();
    let connector = connector.to_owned();
    let (mut pinned, set_aside, new) =
        tokio::task::spawn_blocking(move || sort_out(&connector, list, &known)).await?;
    let definitions: Vec<_> = new.iter().map(|&at| pinned[at].tool.clone()).collect();
    if !new.is_empty() {
        let verdicts = timeout(CLASSIFYING_TIMEOUT, classifier::classify(classifier, &definitions));
        for (at, Verdict { class, reason }) in
            new.into_iter().zip(verdicts.await.unwrap_or_default())
        {
            pinned[at].verdict = Verdict { class, reason: clean(&reason, MAX_REASON_CHARS) };
        }
    }
    Ok((pinned, set_aside))
}

/// The usable tools, the others, and the positions of those that still need a verdict.
fn sort_out(
    connector: &str,
    ToolList { tools, mut set_aside }: ToolList,
    known: &HashMap<mcp_proto::Digest, Verdict>,
) -> (Vec<Pinned>, Vec<SetAside>, Vec<usize>) {
    let (mut pinned, mut new, mut names) = (Vec::new(), Vec::new(), HashSet::new());
    for tool in tools {
        let fingerprint = tool.fingerprint();
        let verdict = known.get(&fingerprint).cloned();
        let usable = if verdict.is_some() { Ok(()) } else { check(&tool) }.and_then(|()| {
            let distinct = names.insert(qualify(connector, &tool.name));
            distinct.then_some(()).ok_or_else(|| "an earlier tool has the same name".into())
        });
        if let Err(reason) = usable {
            set_aside.push(SetAside { name: tool.name, reason });
            continue;
        }
        let verdict = verdict.unwrap_or_else(|| {
            new.push(pinned.len());
            Verdict {
                class: Class::Unclassified,
                reason: "the classifier did not answer in time".into(),
            }
        });
        pinned.push(Pinned { tool, fingerprint, verdict });
    }
    for SetAside { name, reason } in &mut set_aside {
        (*name, *reason) = (clean(name, MAX_REASON_CHARS), clean(reason, MAX_REASON_CHARS));
    }
    (pinned, set_aside, new)
}

fn check(tool: &Tool) -> Result<(), String> {
    if tool.name.len() > MAX_LABEL_BYTES / 2 || tool.name.contains(char::is_control) {
        return Err(format!(
            "its name is over {} bytes or has control characters",
            MAX_LABEL_BYTES / 2
        ));
    }
    let definition = encode(tool);
    if definition.len() > MAX_TOOL_BYTES {
        return Err(format!("its definition is over {MAX_TOOL_BYTES} bytes"));
    }
    mcp_proto::Json::parse(&String::from_utf8_lossy(&definition))
        .map_err(|error| error.to_string())?;
    tool_schema::Checker::new(tool.input_schema.clone())
        .map(drop)
        .map_err(|error| error.to_string())
}

impl Workspace {
    /// The headers with which the caller lists `connector` or listens to it.
    pub(super) async fn listing_envelope(
        &self,
        connector: &LiveConnector,
        access: &Access,
    ) -> Result<Envelope, ListingError> {
        let rules = connector.rules().map_err(UpstreamError::misconfigured)?;
        let headers = rules.headers.for_listing(&self.caller.session(None));
        let headers = headers.map_err(UpstreamError::misconfigured)?;
        let mut envelope = Envelope { headers, ..Envelope::default() };
        self.authorize(connector, access, &mut envelope).await?;
        Ok(envelope)
    }

    async fn list(
        &self,
        connector: &LiveConnector,
        access: &Access,
    ) -> Result<Listing, ListingError> {
        let mut renewals = 0..MAX_RENEWALS;
        loop {
            let envelope = self.listing_envelope(connector, access).await?;
            let link = connector.links.get(&*self.service.0.parts.upstream, &self.caller, access);
            let listed =
                timeout(LISTING_TIMEOUT, link.peer.list(&envelope)).await.unwrap_or_else(|_| {
                    let seconds = LISTING_TIMEOUT.as_secs();
                    let message = format!("the server took over {seconds} s to list its tools");
                    Err(UpstreamError::Unanswered { fault: Fault::Timeout, message })
                });
            connector.links.observe(listed.as_ref().err());
            match listed {
                Err(UpstreamError::Unauthorized { challenge, .. })
                    if connector.record.spec.auth.is_some() && renewals.next().is_some() =>
                {
                    self.token_rejected(connector, access, &envelope, challenge.as_deref()).await?;
                }
                listed => return Ok(listed?),
            }
        }
    }

    /// What the server lists now for `access`. Nothing is stored.
    pub(crate) async fn survey(
        &self,
        connector: &LiveConnector,
        access: &Access,
        known: Option<&Catalogue>,
    ) -> Result<Catalogue, ListingError> {
        let parts = &self.service.0.parts;
        let Listing { server, list } = self.list(connector, access).await?;
        let (tools, set_aside) = pin(connector.name(), list, &*parts.classifier, known).await?;
        let owner = access.credential.as_ref().map(|own| (own.user.clone(), own.id.clone()));
        let label = |text: Option<String>| text.map(|text| clean(&text, MAX_REASON_CHARS));
        Ok(Catalogue {
            key: Catalogue::key_of(&connector.record, owner.as_ref().map(|(user, _)| &**user)),
            connector: connector.name().into(),
            owner,
            server: ServerInfo {
                name: label(server.name),
                version: label(server.version),
                instructions: server.instructions.map(|text| clean(&text, MAX_DESCRIPTION_CHARS)),
                ..server
            },
            tools,
            set_aside,
            pending: None,
            is_locked: false,
        })
    }
}
