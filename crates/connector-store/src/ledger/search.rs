//! Finding entries. The indexes pick blocks, and [`Line::matches`] has the last word.

use connector_model::ports::{EntryFilter, NumberedEntry};

use super::{
    index,
    line::{Line, span},
};
use crate::{
    Result,
    db::{Connection, Sql, sql},
};

/// How many blocks are read at once, from the first read of a search to its last.
const READ_SIZES: [usize; 3] = [2, 16, 64];

pub(crate) async fn entries(
    connection: &mut Connection<'_>,
    filter: &EntryFilter,
    before: Option<i64>,
    limit: usize,
) -> Result<Vec<NumberedEntry>> {
    let before = before.unwrap_or(i64::MAX);
    let mut found = Vec::new();
    let mut reader = BlockReader::default();
    for part in index::parts(connection, &span(filter), before).await? {
        let candidates = candidates(filter, part, before);
        reader.queue(connection.column(candidates).await?);
        while let Some((block, bytes)) = reader.next(connection).await? {
            for (offset, line) in Line::read_all(&bytes)?.iter().enumerate().rev() {
                let id = block + offset as i64;
                if id < before && found.len() < limit && line.matches(filter) {
                    found.push(NumberedEntry { id, entry: line.to_entry()? });
                }
            }
            if found.len() == limit {
                return Ok(found);
            }
        }
    }
    Ok(found)
}

/// A query for the blocks of a part that may hold a match.
pub(super) fn candidates(filter: &EntryFilter, part: i64, before: i64) -> Sql {
    let Some(call_id) = &filter.call_id else {
        let query = sql!("SELECT DISTINCT block").then(terms(filter, part));
        return query.and("block < ?", Some(before));
    };
    let (keys, block) = (index::call_keys(call_id, part), index::block_of_call_key());
    let query = format!("SELECT {block} FROM ledger_calls WHERE packed >= ? AND packed < ?");
    let of_workspace = format!("? = (SELECT workspace FROM ledger_blocks WHERE id = {block})");
    sql!(query, keys.start, keys.end)
        .and(&format!("{block} < ?"), Some(before))
        .and(&of_workspace, filter.workspace.as_ref())
}

/// `FROM` and `WHERE` for the rows of a part's index that may count a match.
pub(super) fn terms(filter: &EntryFilter, part: i64) -> Sql {
    let term = index::term(filter.tool.as_deref(), filter.user.as_deref());
    sql!("FROM ledger_terms WHERE part = ? AND term IN (?, ?)", part, term, index::UNINDEXED)
        .and("workspace = ?", filter.workspace.as_ref())
        .and("outcome = ?", filter.outcome.map(|outcome| outcome.as_str()))
        .and("last_at >= ?", filter.since)
        .and("first_at < ?", filter.until)
}

/// Reads blocks, the latest first, a few at a time.
#[derive(Default)]
pub(super) struct BlockReader {
    unread: Vec<i64>,
    read: Vec<(i64, Vec<u8>)>,
    reads: usize,
}

impl BlockReader {
    pub(super) fn queue(&mut self, blocks: Vec<i64>) {
        self.unread.extend(blocks);
        self.unread.sort_unstable();
        self.unread.dedup();
    }

    pub(super) async fn next(
        &mut self,
        connection: &mut Connection<'_>,
    ) -> Result<Option<(i64, Vec<u8>)>> {
        while self.read.is_empty() && !self.unread.is_empty() {
            let size = READ_SIZES[self.reads.min(READ_SIZES.len() - 1)];
            self.reads += 1;
            // No block has the number 0, so it pads the list to a size that is already prepared.
            let ids = Sql::list((0..size).map(|_| self.unread.pop().unwrap_or(0)));
            let query = sql!("SELECT id, lines FROM ledger_blocks WHERE id IN").then(ids);
            for mut fields in connection.fetch(query.then(sql!("ORDER BY id"))).await? {
                self.read.push((fields.take()?, fields.take()?));
            }
        }
        Ok(self.read.pop())
    }
}
