//! Blanking a person's name in the ledger.

use std::collections::BTreeSet;

use super::{filing, index, line::Line, search::BlockReader};
use crate::{
    Result,
    db::{Connection, sql},
};

/// The caller holds the [filing lock](filing::lock).
pub(crate) async fn erase(
    transaction: &mut Connection<'_>,
    workspace: &str,
    name: &str,
) -> Result<()> {
    while filing::round(transaction).await?.may_be_more {}
    let delete = "DELETE FROM ledger_terms WHERE part = ? AND term = ? AND workspace = ?";
    let select = "SELECT block FROM ledger_terms WHERE part = ? AND term = ? AND workspace = ?";
    for part in index::parts(transaction, &(i64::MIN..i64::MAX), i64::MAX).await? {
        let mut reader = BlockReader::default();
        reader.queue(transaction.column(sql!(select, part, index::UNINDEXED, workspace)).await?);
        for term in [index::term(None, Some(name)), index::confirmer_term(name)] {
            let blocks = sql!(delete, part, term, workspace).then(sql!("RETURNING block"));
            reader.queue(transaction.column(blocks).await?);
        }
        let mut tools = BTreeSet::new();
        while let Some((block, bytes)) = reader.next(transaction).await? {
            let mut lines = Line::read_all(&bytes)?;
            for line in &mut lines {
                line.confirmed_by.take_if(|person| *person == name);
                if line.user.take_if(|user| *user == name).is_some() {
                    tools.extend(line.tool.map(str::to_owned));
                    let label = line.caller.split_once(':').filter(|(_, who)| *who == name);
                    line.caller = label.map_or(line.caller, |(kind, _)| kind);
                }
            }
            let update = "UPDATE ledger_blocks SET lines = ? WHERE id = ?";
            let blanked = Line::write_all(&lines)?;
            if blanked != bytes {
                transaction.execute(sql!(update, blanked, block)).await?;
            }
        }
        for tool in tools {
            let term = index::term(Some(&tool), Some(name));
            transaction.execute(sql!(delete, part, term, workspace)).await?;
        }
    }
    Ok(())
}
