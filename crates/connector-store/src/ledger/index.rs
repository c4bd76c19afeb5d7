//! The keys under which blocks are found.

use std::ops::Range;

use crate::{
    Result,
    db::{Connection, sql},
    seal::short_hash,
};

/// A part spans this many bits of entry numbers.
const PART_BITS: u32 = 16;
const PLACE_MASK: i64 = (1 << PART_BITS) - 1;
/// Enough that a search of ten million entries opens a wrong block one time in seven.
const CALL_HASH_BITS: u32 = 26;

pub(super) fn part_of(block: i64) -> i64 {
    block >> PART_BITS
}

/// The parts with entries in a span of time and numbered below `before`, the latest first.
pub(super) async fn parts(
    connection: &mut Connection<'_>,
    span: &Range<i64>,
    before: i64,
) -> Result<Vec<i64>> {
    let query = "SELECT part FROM ledger_parts
        WHERE part <= ? AND last_at >= ? AND first_at < ? ORDER BY part DESC";
    connection.column(sql!(query, part_of(before), span.start, span.end)).await
}

/// The term for entries of this tool and user, where none means any.
pub(super) fn term(tool: Option<&str>, user: Option<&str>) -> i64 {
    match (tool.map(str::as_bytes), user.map(str::as_bytes)) {
        (None, None) => 0,
        (Some(tool), None) => short_hash(&[b"tool", tool]),
        (None, Some(user)) => short_hash(&[b"user", user]),
        (Some(tool), Some(user)) => short_hash(&[b"tool and user", tool, user]),
    }
}

/// The one term of a block that is not indexed by tool, user or confirmer.
pub(super) const UNINDEXED: i64 = 1;

/// The term for entries that this person confirmed.
pub(super) fn confirmer_term(person: &str) -> i64 {
    short_hash(&[b"confirmer", person.as_bytes()])
}

/// The key that leads from a call's id to a block.
pub(super) fn call_key(call_id: &str, block: i64) -> i64 {
    call_keys(call_id, part_of(block)).start | (block & PLACE_MASK)
}

/// Every key that a call's id can have in a part.
pub(super) fn call_keys(call_id: &str, part: i64) -> Range<i64> {
    let hash = i64::from(crc32fast::hash(call_id.as_bytes()) >> (32 - CALL_HASH_BITS));
    let first = (part << CALL_HASH_BITS | hash) << PART_BITS;
    first..first + PLACE_MASK + 1
}

/// SQL for the block that the column `packed` leads to.
pub(super) fn block_of_call_key() -> String {
    format!("(packed >> {} << {PART_BITS}) + (packed & {PLACE_MASK})", CALL_HASH_BITS + PART_BITS)
}
