//! Reading a write allow list as people type it.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use crate::{
    Error, Result, Workspace,
    catalogue::LiveCatalogue,
    limits::MAX_ALLOW_LIST,
    names::{check_connector_name, check_label, quote, split_tool, suggest},
};

/// Adds `entries` in their stored form. A connector that is not built yet is taken on trust.
pub(super) async fn add(
    list: &mut BTreeSet<String>,
    field: &str,
    entries: &[String],
    workspace: Option<&Workspace>,
) -> Result<()> {
    for (connector, tools) in by_connector(field, entries)? {
        let catalogues = catalogues(workspace, connector).await?;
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
                    return Err(Error::invalid(field, problem));
                }
                _ if tool == "*" => list.extend(known().map(|tool| tool.listed_as.to_string())),
                Some(listed_as) => drop(list.insert((*listed_as).to_owned())),
                None if already || is_unlisted => drop(list.insert(entry)),
                None => {
                    let near = suggest(&entry, known().map(|tool| &*tool.listed_as));
                    let problem = format!("{connector} has no tool {}{near}", quote(tool));
                    return Err(Error::invalid(field, problem));
                }
            }
            if list.len() > MAX_ALLOW_LIST {
                return Err(Error::limit(MAX_ALLOW_LIST, "entries on the write allow list"));
            }
        }
    }
    Ok(())
}

/// Takes `entries` off, in each spelling that their tools have.
pub(super) async fn remove(
    list: &mut BTreeSet<String>,
    field: &str,
    entries: &[String],
    workspace: Option<&Workspace>,
) -> Result<()> {
    let mut named = BTreeSet::new();
    for (connector, tools) in by_connector(field, entries)? {
        let catalogues = catalogues(workspace, connector).await?;
        for tool in tools {
            let known = catalogues.iter().filter_map(|catalogue| catalogue.get(tool));
            let spellings = known.flat_map(|tool| [tool.name(), tool.alias()]).chain([tool]);
            let listed: Vec<_> = match tool {
                // A slash is the character after the dot.
                "*" => list.range(format!("{connector}.")..format!("{connector}/")).collect(),
                _ => {
                    spellings.filter_map(|tool| list.get(&format!("{connector}.{tool}"))).collect()
                }
            };
            if listed.is_empty() {
                let absent = quote(&format!("{connector}.{tool}"));
                return Err(Error::invalid(field, format!("{absent} is not on the allow list")));
            }
            named.extend(listed.into_iter().cloned());
        }
    }
    list.retain(|entry| !named.contains(entry));
    Ok(())
}

async fn catalogues(
    workspace: Option<&Workspace>,
    connector: &str,
) -> Result<Vec<Arc<LiveCatalogue>>> {
    match workspace {
        Some(workspace) => workspace.catalogues_of(connector).await,
        None => Ok(Vec::new()),
    }
}

fn by_connector<'a>(
    field: &str,
    entries: &'a [String],
) -> Result<BTreeMap<&'a str, BTreeSet<&'a str>>> {
    let mut tools = BTreeMap::<_, BTreeSet<_>>::new();
    for entry in entries {
        let (connector, tool) = split(field, entry)?;
        tools.entry(connector).or_default().insert(tool);
    }
    Ok(tools)
}

fn split<'a>(field: &str, entry: &'a str) -> Result<(&'a str, &'a str)> {
    check_label(field, entry)?;
    split_tool(entry.trim())
        .filter(|(connector, tool)| check_connector_name(connector).is_ok() && !tool.is_empty())
        .ok_or_else(|| Error::invalid(field, format!("{} is not <connector>.<tool>", quote(entry))))
}
