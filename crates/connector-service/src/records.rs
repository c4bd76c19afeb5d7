//! Typed records over the store's rows.

use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Page, Paging, Result,
    limits::{LEASE, LEASE_RENEWAL, MAX_PAGE_BYTES},
    ports::{
        Address, Change, Expect, Index, Position, Row, Selection, Store, StoreError, Transaction,
    },
};

/// The scope of what belongs to the operator.
pub(crate) const ROOT: &str = "*";

/// Something that is stored as JSON. A field added after a release needs a default.
pub(crate) trait Record: Serialize + DeserializeOwned {
    const KIND: &'static str;
    /// Whether one can take megabytes, so that pages are limited in bytes too.
    const CAN_BE_LARGE: bool = false;

    fn key(&self) -> String;

    fn index(&self) -> Index;

    fn all(scope: &str) -> Selection {
        Selection { scope: scope.into(), kind: Self::KIND.into(), ..Selection::default() }
    }

    fn tagged(scope: &str, tag: &str) -> Selection {
        Selection { tag: Some(tag.into()), ..Self::all(scope) }
    }

    fn address(scope: &str, key: &str) -> Address {
        Address { scope: scope.into(), kind: Self::KIND.into(), key: key.into() }
    }
}

/// A record and the revision at which it was read or written.
#[derive(Debug, Clone)]
pub(crate) struct Stored<T> {
    pub(crate) value: T,
    pub(crate) revision: i64,
}

impl<T: Record> Stored<T> {
    pub(crate) fn decode(row: &Row) -> Result<Self> {
        let value = serde_json::from_slice(&row.body).map_err(|error| {
            // The error's own text could quote a secret.
            let Address { scope, kind, .. } = &row.address;
            StoreError::Damaged(format!("a {kind} of {scope}, at byte {}", error.column()))
        })?;
        Ok(Self { value, revision: row.revision })
    }

    /// What a write expects of a record that was read as `found`.
    pub(crate) fn expectation(found: Option<&Self>) -> Expect {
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

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("the service's types have string keys and serialise")
}

impl dyn Store {
    pub(crate) async fn load<T: Record>(
        &self,
        scope: &str,
        key: &str,
    ) -> Result<Option<Stored<T>>> {
        // No record has such a key, and some databases refuse to look for one.
        if key.contains('\0') {
            return Ok(None);
        }
        self.get(&T::address(scope, key)).await?.as_ref().map(Stored::decode).transpose()
    }

    /// The selected records, newest first.
    pub(crate) async fn page<T: Record>(
        &self,
        of: &Selection,
        paging: &Paging,
    ) -> Result<Page<Stored<T>>> {
        let (limit, after) = (paging.limit()?, paging.position()?);
        let sizes = if T::CAN_BE_LARGE {
            self.sizes(of, after.as_ref(), limit + 1).await?
        } else {
            Vec::new()
        };
        let mut bytes = 0;
        let over = sizes.iter().position(|size| {
            bytes += size;
            bytes > MAX_PAGE_BYTES
        });
        let limit = over.map_or(limit, |over| over.clamp(1, limit));
        let rows = self.list(of, after.as_ref(), limit + 1).await?;
        let at = |row: &Row| Position { created: row.index.created, key: row.address.key.clone() };
        let Page { items, next_cursor } = Page::of(rows, limit, at);
        Ok(Page { items: items.iter().map(Stored::decode).collect::<Result<_>>()?, next_cursor })
    }

    /// Every selected record, for kinds whose number is limited.
    pub(crate) async fn every<T: Record>(&self, of: &Selection) -> Result<Vec<Stored<T>>> {
        let (mut all, mut paging) = (Vec::new(), Paging::default());
        loop {
            let page = self.page(of, &paging).await?;
            all.extend(page.items);
            paging.cursor = page.next_cursor;
            if paging.cursor.is_none() {
                return Ok(all);
            }
        }
    }

    /// Writes one record in a transaction of its own.
    pub(crate) async fn put<T: Record>(
        &self,
        scope: &str,
        record: &T,
        expect: Expect,
    ) -> Result<()> {
        let mut transaction = Transaction::default();
        transaction.put(scope, record, expect);
        Ok(self.commit(transaction).await.map(drop)?)
    }

    /// Writes back one changed record, unless someone else has written it since it was read.
    pub(crate) async fn save<T: Record>(&self, scope: &str, stored: &mut Stored<T>) -> Result<()> {
        self.save_with(scope, stored, Transaction::default()).await
    }

    /// Renews the lease on a record until `renew` finds that it is someone else's, or it is gone.
    pub(crate) async fn keep_leased<T: Record>(
        &self,
        scope: &str,
        key: &str,
        renew: impl Fn(&mut T, Timestamp) -> bool,
    ) {
        loop {
            tokio::time::sleep(LEASE_RENEWAL).await;
            // A failure leaves the lease as it was, and there is time for another try.
            let Ok(stored) = self.load::<T>(scope, key).await else { continue };
            let Some(mut stored) = stored else { return };
            if !renew(&mut stored, Timestamp::now() + LEASE) {
                return;
            }
            let _ = self.save(scope, &mut stored).await;
        }
    }

    /// Like `save`, together with other changes.
    pub(crate) async fn save_with<T: Record>(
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
    pub(crate) fn put<T: Record>(&mut self, scope: &str, record: &T, expect: Expect) -> i64 {
        let revision = rand::random();
        let address = T::address(scope, &record.key());
        let row = Row { address, revision, index: record.index(), body: encode(record) };
        self.changes.push(Change::Put(row, expect));
        revision
    }

    /// The size of the records that it writes.
    pub(crate) fn bytes(&self) -> u64 {
        let size =
            |change: &Change| if let Change::Put(row, _) = change { row.body.len() } else { 0 };
        self.changes.iter().map(size).sum::<usize>() as u64
    }

    pub(crate) fn delete<T: Record>(&mut self, scope: &str, key: &str) {
        self.changes.push(Change::Delete(T::address(scope, key), Expect::Anything));
    }
}
