//! Typed records over the store's rows.

use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Error, Page, Paging, Result,
    limits::{LEASE, LEASE_RENEWAL, MAX_PAGE_BYTES},
    ports::{
        Address, Change, Claim, Clock, Expect, Index, Listed, RESTORE_KIND, Row, Selection, Store,
        StoreError, Transaction,
    },
};

/// The scope of what belongs to the operator.
pub const ROOT: &str = "*";

/// Something that is stored as a version number followed by JSON.
///
/// To add a field, give it a default. For any other change, raise [`Record::VERSION`] and write
/// [`Record::upgrade`]. Either way an older replica refuses the record, since it accepts neither a
/// higher version nor a field that it does not know, and so cannot ignore or erase what is new.
pub trait Record: Serialize + DeserializeOwned {
    /// Names the type in the store.
    const KIND: &'static str;
    /// The version that this release writes.
    const VERSION: u32 = 1;
    /// Whether one can take megabytes, so that pages are limited in bytes too.
    const CAN_BE_LARGE: bool = false;

    /// Reads the JSON of an earlier version, usually by [`parse`] into that version's own type.
    fn upgrade(version: u32, _json: &[u8]) -> Result<Self, DecodeError> {
        Err(DecodeError::Version(version))
    }

    /// Unique among the records of its kind and scope.
    fn key(&self) -> String;

    /// The fields by which it is found.
    fn index(&self) -> Index;

    /// All records of this kind in `scope`.
    fn all(scope: &str) -> Selection {
        Selection { scope: scope.into(), kind: Self::KIND.into(), ..Selection::default() }
    }

    /// Those of them that have `tag`.
    fn tagged(scope: &str, tag: &str) -> Selection {
        Selection { tag: Some(tag.into()), ..Self::all(scope) }
    }

    /// Where the one with `key` is stored.
    fn address(scope: &str, key: &str) -> Address {
        Address { scope: scope.into(), kind: Self::KIND.into(), key: key.into() }
    }
}

/// A record and the revision at which it was read or written.
#[derive(Debug, Clone)]
pub struct Stored<T> {
    /// The record.
    pub value: T,
    /// See [`Row::revision`].
    pub revision: i64,
}

impl<T: Record> Stored<T> {
    /// Reads a row of any version up to this release's.
    pub fn decode(row: &Row) -> Result<Self> {
        let (digits, json) =
            row.body.split_at(row.body.iter().take_while(|byte| byte.is_ascii_digit()).count());
        // Store format 1 wrote no number, and all its records are of version 1.
        let version = str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok());
        let value = match version.unwrap_or(1) {
            version if version == T::VERSION => parse(json),
            version if version < T::VERSION => T::upgrade(version, json),
            version => Err(DecodeError::Version(version)),
        };
        let value = value.map_err(|error| {
            let Address { scope, kind, .. } = &row.address;
            let record = format!("a {kind} of {scope} ({error})");
            match error {
                DecodeError::Version(_) | DecodeError::UnknownField => StoreError::Newer(record),
                DecodeError::Malformed { .. } => StoreError::Damaged(record),
            }
        })?;
        Ok(Self { value, revision: row.revision })
    }

    /// What a write expects of a record that was read as `found`.
    pub fn expectation(found: Option<&Self>) -> Expect {
        found.map_or(Expect::Absent, |stored| Expect::Revision(stored.revision))
    }
}

impl<T> std::ops::Deref for Stored<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> std::ops::DerefMut for Stored<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

/// A restore from a backup. What happened between the two is not in the database.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Restore {
    /// When it was restored.
    pub at: Timestamp,
    /// When the backup was made, if it says so.
    pub backup: Option<Timestamp>,
}

/// Why a record's body cannot be read. It quotes nothing from the body, which may hold a secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// This release does not know the version.
    #[error("version {0}")]
    Version(u32),
    /// This release does not know one of its fields.
    #[error("with an unknown field")]
    UnknownField,
    /// It is not what its version says.
    #[error("at byte {byte}")]
    Malformed {
        /// Where reading stopped.
        byte: usize,
    },
}

/// Reads a stored form, and fails if that would drop a field at any depth.
pub fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, DecodeError> {
    let mut has_unknown_field = false;
    let mut reader = serde_json::Deserializer::from_slice(json);
    let value = serde_ignored::deserialize(&mut reader, |_| has_unknown_field = true);
    if has_unknown_field {
        return Err(DecodeError::UnknownField);
    }
    value.map_err(|error| DecodeError::Malformed { byte: error.column() })
}

/// `value` as JSON.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("the service's types have string keys and serialise")
}

impl dyn Store {
    /// One record.
    pub async fn load<T: Record>(&self, scope: &str, key: &str) -> Result<Option<Stored<T>>> {
        // No record has such a key, and some databases refuse to look for one.
        if key.contains('\0') {
            return Ok(None);
        }
        self.get(&T::address(scope, key)).await?.map(|row| self.decode(&row)).transpose()
    }

    /// The selected records, newest first, less any that are damaged.
    pub async fn page<T: Record>(
        &self,
        of: &Selection,
        paging: &Paging,
    ) -> Result<Page<Stored<T>>> {
        let Page { mut items, next_cursor } = self.read_page(of, paging).await?;
        items.retain(|item| !matches!(item, Err(Error::Store(StoreError::Damaged(_)))));
        Ok(Page { items: items.into_iter().collect::<Result<_>>()?, next_cursor })
    }

    async fn read_page<T: Record>(
        &self,
        of: &Selection,
        paging: &Paging,
    ) -> Result<Page<Result<Stored<T>>>> {
        let (limit, after) = (paging.limit()?, paging.position()?);
        let sizes = if T::CAN_BE_LARGE {
            self.list_revisions(of, after.as_ref(), limit + 1).await?
        } else {
            Vec::new()
        };
        let mut bytes = 0;
        let over = sizes.iter().position(|size| {
            bytes += size.bytes;
            bytes > MAX_PAGE_BYTES
        });
        let limit = over.map_or(limit, |over| over.clamp(1, limit));
        let rows = self.list(of, after.as_ref(), limit + 1).await?;
        let page = Page::of(rows, limit, |listed| listed.position.clone());
        Ok(page.map(|Listed { row, .. }| self.decode(&row?)))
    }

    /// Every selected record, for kinds whose number is limited. It fails if one is damaged.
    pub async fn every<T: Record>(&self, of: &Selection) -> Result<Vec<Stored<T>>> {
        let (mut all, mut paging) = (Vec::new(), Paging::default());
        loop {
            let page = self.read_page(of, &paging).await?;
            all.extend(page.items);
            paging.cursor = page.next_cursor;
            if paging.cursor.is_none() {
                return all.into_iter().collect();
            }
        }
    }

    /// [Claims](Store::claim) due records until `until`, and gives each with its scope. One that
    /// this replica cannot read is reported and left out, and is due again at `until`.
    pub async fn claim_due<T: Record>(
        &self,
        now: Timestamp,
        until: Timestamp,
        limit: usize,
        except: &[String],
    ) -> Result<Vec<(String, Stored<T>)>> {
        let rows = self.claim(&Claim { kind: T::KIND, now, until, limit, except }).await?;
        let readable = |row: Row| self.decode(&row).ok().map(|stored| (row.address.scope, stored));
        Ok(rows.into_iter().filter_map(readable).collect())
    }

    /// The latest time that this database was restored from a backup.
    pub async fn last_restore(&self) -> Result<Option<Restore>> {
        let all =
            Selection { scope: ROOT.into(), kind: RESTORE_KIND.into(), ..Selection::default() };
        let Some(latest) = self.list(&all, None, 1).await?.pop() else { return Ok(None) };
        let backup = latest.row.ok().and_then(|row| row.index.tag?.parse().ok());
        Ok(Some(Restore { at: latest.position.created, backup }))
    }

    /// Decodes a row, and reports it if that fails.
    pub fn decode<T: Record>(&self, row: &Row) -> Result<Stored<T>> {
        Stored::decode(row).inspect_err(|error| {
            if let Error::Store(cause) = error {
                self.report_unreadable(&row.address, cause);
            }
        })
    }

    /// Writes one record in a transaction of its own.
    pub async fn put<T: Record>(&self, scope: &str, record: &T, expect: Expect) -> Result<()> {
        let mut transaction = Transaction::default();
        transaction.put(scope, record, expect);
        Ok(self.commit(transaction).await.map(drop)?)
    }

    /// Writes back one changed record, unless someone else has written it since it was read.
    pub async fn save<T: Record>(&self, scope: &str, stored: &mut Stored<T>) -> Result<()> {
        self.save_with(scope, stored, Transaction::default()).await
    }

    /// Renews the lease on a record until `renew` finds that it is someone else's, or it is gone.
    pub async fn keep_leased<T: Record>(
        &self,
        clock: &dyn Clock,
        scope: &str,
        key: &str,
        renew: impl Fn(&mut T, Timestamp) -> bool,
    ) {
        loop {
            tokio::time::sleep(LEASE_RENEWAL).await;
            // A failure leaves the lease as it was, and there is time for another try.
            let Ok(stored) = self.load::<T>(scope, key).await else { continue };
            let Some(mut stored) = stored else { return };
            if !renew(&mut stored, clock.now() + LEASE) {
                return;
            }
            let _ = self.save(scope, &mut stored).await;
        }
    }

    /// Like `save`, together with other changes.
    pub async fn save_with<T: Record>(
        &self,
        scope: &str,
        stored: &mut Stored<T>,
        mut transaction: Transaction,
    ) -> Result<()> {
        let revision = transaction.put(scope, &stored.value, Expect::Revision(stored.revision));
        self.commit(transaction).await?;
        stored.revision = revision;
        Ok(())
    }
}

impl Transaction {
    /// Returns the revision that the record will have.
    pub fn put<T: Record>(&mut self, scope: &str, record: &T, expect: Expect) -> i64 {
        let revision = rand::random();
        let address = T::address(scope, &record.key());
        let mut body = T::VERSION.to_string().into_bytes();
        serde_json::to_writer(&mut body, record).expect("a record has string keys and serialises");
        let row = Row { address, revision, index: record.index(), body };
        self.changes.push(Change::Put(row, expect));
        revision
    }

    /// The size of the records that it writes.
    pub fn bytes(&self) -> u64 {
        let size =
            |change: &Change| if let Change::Put(row, _) = change { row.body.len() } else { 0 };
        self.changes.iter().map(size).sum::<usize>() as u64
    }

    /// Deletes a record, if it is there.
    pub fn delete<T: Record>(&mut self, scope: &str, key: &str) {
        self.changes.push(Change::Delete(T::address(scope, key), Expect::Anything));
    }
}
