//! Taking a person's name out of the ledger: where it stands alone, and in the names of keys.

use std::collections::{BTreeMap, BTreeSet};

use connector_model::{
    names::quote,
    ports::{EntryFilter, Outcome},
};

use super::{query, sequence, totals};
use crate::{
    Result,
    db::{Connection, Sql, sql},
};

/// Takes the place of a name in an entry's `detail`.
const ERASED: &str = "(erased)";

/// The caller holds the [sequence's lock](sequence::lock).
pub(crate) async fn erase(
    transaction: &mut Connection<'_>,
    workspace: &str,
    user: &str,
    keys: &[String],
) -> Result<()> {
    sequence::drain(transaction).await?;
    let filter = EntryFilter { workspace: Some(workspace.into()), ..EntryFilter::default() };
    let days = totals::days(transaction, &filter).await?;
    let scans = query::scans(days.into_iter().map(|day| day.ids).collect());

    // A revoked key has left no record, so it is known by having acted for nobody else.
    let mut only_theirs = BTreeMap::<String, bool>::new();
    for ids in &scans {
        let query = sql!("SELECT DISTINCT caller, NULLIF(COALESCE(user_name, ''), ?)", user);
        for mut row in transaction.fetch(query.then(query::matching(&filter, ids))).await? {
            let (caller, other_user): (String, Option<String>) = (row.take()?, row.take()?);
            *only_theirs.entry(caller).or_insert(true) &= other_user.is_none();
        }
    }
    let used = only_theirs.iter().filter(|(_, only)| **only);
    let used = used.filter_map(|(caller, _)| caller.strip_prefix("key:"));
    let person = Person { user, keys: keys.iter().map(String::as_str).chain(used).collect() };

    for ids in &scans {
        let among =
            sql!("WHERE workspace = ? AND id BETWEEN ? AND ?", workspace, *ids.start(), *ids.end());
        erase_among(transaction, &person, &among).await?;
    }
    totals::anonymize(transaction, workspace, user).await
}

async fn erase_among(to: &mut Connection<'_>, person: &Person<'_>, among: &Sql) -> Result<()> {
    let select =
        |columns: &str| sql!(format!("SELECT {columns} FROM ledger_entries")).then(among.clone());
    let update = |set: Sql| sql!("UPDATE ledger_entries SET").then(set).then(among.clone());

    let details = select("id, outcome, detail").then(sql!("AND detail IS NOT NULL"));
    for mut row in to.fetch(details).await? {
        let (id, outcome, detail): (i64, String, String) = (row.take()?, row.take()?, row.take()?);
        let erased = person.erase_from(&detail, outcome == Outcome::Changed.as_str());
        if erased != detail {
            to.execute(sql!("UPDATE ledger_entries SET detail = ? WHERE id = ?", &erased, id))
                .await?;
        }
    }
    for column in ["caller", "confirmed_by"] {
        let labels =
            select(&format!("DISTINCT {column}")).then(sql!(format!("AND {column} IS NOT NULL")));
        for label in to.column::<String>(labels).await? {
            let blank = |kind: Option<&str>| {
                update(sql!(format!("{column} = ?"), kind))
                    .and(&format!("{column} = ?"), Some(&label))
            };
            let statement = match label.split_once(':') {
                _ if label == person.user && column == "confirmed_by" => blank(None),
                Some(("member", name)) if name == person.user => blank(Some("member")),
                Some(("key", name)) if person.is_named_in(name) => blank(Some("key")),
                // Someone else may have a key of the same name, such as `laptop`.
                Some(("key", name)) if person.keys.contains(name) && column == "caller" => {
                    blank(Some("key")).and("user_name = ?", Some(person.user))
                }
                Some(("key", name)) if person.keys.contains(name) => blank(Some("key")),
                _ => continue,
            };
            to.execute(statement).await?;
        }
    }
    to.execute(update(sql!("user_name = NULL")).and("user_name = ?", Some(person.user))).await?;
    Ok(())
}

struct Person<'a> {
    user: &'a str,
    /// The names of the keys that are known to be theirs.
    keys: BTreeSet<&'a str>,
}

impl Person<'_> {
    /// Whether a key is named after them, as `Ann's laptop` is after `ann@example.com`.
    fn is_named_in(&self, key: &str) -> bool {
        let name = self.user.split_once('@').map_or(self.user, |(mailbox, _)| mailbox);
        words(&key.to_lowercase(), &name.to_lowercase()).next().is_some()
    }

    fn erase_from(&self, detail: &str, is_change: bool) -> String {
        let mut detail = detail.to_owned();
        // A change to a key ends with its name in quotes.
        if let Some(at) = detail.find("key \"").map(|at| at + "key ".len())
            && (self.is_named_in(&detail[at..])
                || self.keys.iter().any(|key| quote(key) == detail[at..]))
        {
            detail.replace_range(at.., ERASED);
        }
        // The rest of a change is our own wording, which a user called `100` must not spoil.
        if !is_change || self.user.contains('@') {
            for at in words(&detail, self.user).collect::<Vec<_>>().into_iter().rev() {
                detail.replace_range(at..at + self.user.len(), ERASED);
            }
        }
        detail
    }
}

/// Where `word` stands in `text` with no letter or digit beside it.
fn words(text: &str, word: &str) -> impl Iterator<Item = usize> {
    text.match_indices(word).map(|(at, _)| at).filter(move |&at| {
        !word.is_empty()
            && !text[..at].ends_with(char::is_alphanumeric)
            && !text[at + word.len()..].starts_with(char::is_alphanumeric)
    })
}
