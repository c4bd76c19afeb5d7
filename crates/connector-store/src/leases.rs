//! Queries on leases.

use connector_service::ports::{Charge, LeaseChange};
use metering::{Lease, Period};

use crate::{
    Result,
    db::{Connection, Sql, sql},
    records::require,
};

/// Names a lease.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub(crate) struct LeaseName<'a> {
    workspace: &'a str,
    period: i32,
    holder: &'a str,
}

impl<'a> From<&'a Charge> for LeaseName<'a> {
    fn from(charge: &'a Charge) -> Self {
        Self {
            workspace: &charge.workspace,
            period: charge.period.number(),
            holder: &charge.holder,
        }
    }
}

impl LeaseName<'_> {
    fn then(self, text: &str) -> Sql {
        sql!(text, self.workspace, i64::from(self.period), self.holder)
    }

    fn condition(self) -> Sql {
        self.then("WHERE workspace = ? AND period = ? AND holder = ?")
    }

    /// Inserts the last four columns, or else makes `update` to an open lease.
    fn upsert(self, columns: Sql, update: Sql) -> Sql {
        self.then("INSERT INTO leases VALUES (?, ?, ?,")
            .then(columns)
            .then(sql!(") ON CONFLICT (workspace, period, holder) DO UPDATE SET"))
            .then(update)
            .then(sql!("WHERE leases.closed = 0"))
    }
}

pub(crate) async fn list(
    connection: &mut Connection<'_>,
    workspace: &str,
    period: Period,
) -> Result<Vec<Lease>> {
    let query = "SELECT holder, granted, spent, expires, closed FROM leases
        WHERE workspace = ? AND period = ? ORDER BY holder";
    let rows = connection.fetch(sql!(query, workspace, i64::from(period.number()))).await?;
    let leases = rows.into_iter().map(|mut fields| {
        Ok(Lease {
            holder: fields.take()?,
            granted: fields.take()?,
            spent: fields.take()?,
            expires: fields.take()?,
            closed: fields.take::<i64>()? != 0,
        })
    });
    leases.collect()
}

/// Posts credits, unless the lease is closed.
pub(crate) async fn spend(
    transaction: &mut Connection<'_>,
    lease: LeaseName<'_>,
    credits: i64,
) -> Result<bool> {
    let update = sql!("spent = leases.spent + excluded.spent");
    Ok(transaction.execute(lease.upsert(sql!("0, ?, 0, 0", credits), update)).await? == 1)
}

pub(crate) async fn change(
    transaction: &mut Connection<'_>,
    lease: LeaseName<'_>,
    change: &LeaseChange,
) -> Result<()> {
    let update = match *change {
        LeaseChange::Spend => return require(spend(transaction, lease, 1).await?),
        LeaseChange::Grant { credits, expires } => {
            let update = "expires = excluded.expires,
                granted = CASE WHEN leases.granted + ? > 0 THEN leases.granted + ? ELSE 0 END";
            let columns = sql!("?, 0, ?, 0", credits.max(0), expires);
            let grant = lease.upsert(columns, sql!(update, credits, credits));
            return require(transaction.execute(grant).await? == 1);
        }
        LeaseChange::Refund => sql!(
            "spent = CASE WHEN spent > 0 THEN spent - 1 ELSE 0 END,
             granted = CASE WHEN granted > 0 THEN granted - 1 ELSE 0 END"
        )
        .then(lease.condition()),
        LeaseChange::CloseIfExpired(now) => {
            sql!("closed = 1").then(lease.condition()).and("expires <= ?", Some(now))
        }
    };
    transaction.execute(sql!("UPDATE leases SET").then(update)).await.map(drop)
}

/// For a process that knows it is alone: whoever holds a lease is gone.
pub(crate) async fn close_all(connection: &mut Connection<'_>) -> Result<()> {
    connection.execute(sql!("UPDATE leases SET closed = 1 WHERE closed = 0")).await.map(drop)
}
