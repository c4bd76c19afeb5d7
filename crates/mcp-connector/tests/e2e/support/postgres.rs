//! Databases on the throwaway PostgreSQL of `cargo xtask interop`, and replicas that share one.

use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::{Builder, Gateway, Rest};

pub(crate) const SEALING_KEY: &str =
    "0101010101010101010101010101010101010101010101010101010101010101";
const OPERATOR_KEY: &str = "the-operator-of-all-replicas";

/// The URL of a new, empty database.
pub(crate) async fn new_database() -> String {
    let server = std::env::var("TEST_POSTGRES_URL").expect("TEST_POSTGRES_URL is not set");
    let name = format!("test{}", rand::random::<u64>());
    let mut connection = PgConnection::connect(&server).await.unwrap();
    let create = sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}")));
    create.execute(&mut connection).await.unwrap();
    url::Url::parse(&server).unwrap().join(&name).unwrap().into()
}

impl Builder {
    /// Makes it one of the replicas on a database.
    pub(crate) fn replica(self, database: &str) -> Self {
        self.home.write(self.home.data_dir().join("operator.key"), OPERATOR_KEY);
        self.env("MCP_CONNECTOR_DATABASE_URL", database)
            .env("MCP_CONNECTOR_SEALING_KEY", SEALING_KEY)
    }
}

impl Gateway {
    /// The same key, on this replica.
    pub(crate) fn also(&self, client: &Rest) -> Rest {
        self.client(&client.key)
    }
}
