//! Reading a write allow list as people type it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::{
    Error, Result, Workspace,
    limits::MAX_ALLOW_LIST,
    names::{check_connector_name, check_label, quote, split_tool, suggest},
};

const FIELD: &str = "writeAllowList";

/// The entries in their stored form. A connector that is not built yet is taken on trust.
pub(super) async fn resolve(
    entries: &[String],
    workspace: Option<&Workspace>,
) -> Result<BTreeSet<String>> {
    let mut wanted: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for entry in entries {
        check_label(FIELD, entry)?;
        let (connector, tool) = split_tool(entry.trim())
            .filter(|(connector, tool)| check_connector_name(connector).is_ok() && !tool.is_empty())
            .ok_or_else(|| {
                Error::invalid(FIELD, format!("{} is not <connector>.<tool>", quote(entry)))
            })?;
        wanted.entry(connector).or_default().insert(tool);
    }
    let mut list = BTreeSet::new();
    for (connector, tools) in wanted {
        let catalogues = match workspace {
            Some(workspace) => workspace.catalogues_of(connector).await?,
            None => Vec::new(),
        };
        let is_unlisted = catalogues.iter().all(|catalogue| catalogue.is_locked);
        let known = || catalogues.iter().flat_map(|catalogue| &catalogue.tools);
        let by_name: HashMap<&str, &str> = known()
            .flat_map(|tool| [(tool.name(), &*tool.listed_as), (tool.alias(), &*tool.listed_as)])
            .collect();
        for tool in tools {
            let entry = format!("{connector}.{tool}");
            let already = workspace.is_some_and(|w| w.settings.write_allow_list.contains(&entry));
            match by_name.get(tool) {
                _ if tool == "*" && is_unlisted => {
                    let problem = format!(
                        "{entry} needs a connector that is built and, if its server asks, signed in to"
                    );
                    return Err(Error::invalid(FIELD, problem));
                }
                _ if tool == "*" => list.extend(known().map(|tool| tool.listed_as.to_string())),
                Some(listed_as) => drop(list.insert((*listed_as).to_owned())),
                None if already || is_unlisted => drop(list.insert(entry)),
                None => {
                    let near = suggest(&entry, known().map(|tool| &*tool.listed_as));
                    let problem = format!("{connector} has no tool {}{near}", quote(tool));
                    return Err(Error::invalid(FIELD, problem));
                }
            }
            if list.len() > MAX_ALLOW_LIST {
                return Err(Error::limit(MAX_ALLOW_LIST, "entries on the write allow list"));
            }
        }
    }
    Ok(list)
}
