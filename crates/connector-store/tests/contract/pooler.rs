use std::{
    net::{TcpListener, TcpStream},
    process::{Child, Command, Stdio},
};

use connector_model::ports::*;
use connector_store::{Location, SqlStore};
use futures_util::future::try_join_all;

use crate::support::*;

struct PgBouncer(Child);

impl Drop for PgBouncer {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Starts one in front of `site`, and gives the URL that leads through it.
async fn start(site: &Site, settings: &str) -> (PgBouncer, String) {
    let mut url = url::Url::parse(&site.url).unwrap();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let (server, user) = (url.port().unwrap(), url.username());
    let config = site.directory.path().join("pgbouncer.ini");
    let content = format!(
        "[databases]\n* = host=127.0.0.1 port={server} user={user}\n[pgbouncer]\n\
         listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n{settings}\n"
    );
    std::fs::write(&config, content).unwrap();
    let mut command = Command::new("pgbouncer");
    // It refuses to run as root.
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&config.metadata().unwrap()) == 0 {
        command.arg("--user=nobody");
    }
    let pooler = PgBouncer(
        command.arg(&config).stderr(Stdio::null()).spawn().expect("PgBouncer is installed"),
    );
    eventually(async || TcpStream::connect(("127.0.0.1", port)).ok()).await;
    url.set_port(Some(port)).unwrap();
    (pooler, url.into())
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer: cargo xtask interop"]
async fn the_store_works_through_pgbouncer() {
    // With three sessions for all the connections, each meets every session.
    let shared = "pool_mode = transaction\ndefault_pool_size = 3";
    let lenient = format!("{shared}\nignore_startup_parameters = extra_float_digits");
    for (settings, query) in [("", ""), (shared, ""), (&lenient, "?statement-cache-capacity=0")] {
        let site = Site::postgres().await;
        let (_pooler, url) = start(&site, settings).await;
        let store = SqlStore::open(&Location::url(&format!("{url}{query}")).unwrap(), keys(KEY))
            .await
            .unwrap();
        let call = async |n: usize| {
            let (key, limit) =
                (n.to_string(), Change::Limit { of: notes(), records: 60, bytes: u64::MAX });
            change(&store, [Change::Put(due(&key, 0), Expect::Absent), limit]).await?;
            assert_eq!(store.get(&address(&key)).await?, Some(due(&key, 0)));
            store.append(entry(n), Some(charge("h"))).await
        };
        try_join_all((0..60).map(call)).await.unwrap();
        let version = advance(&store, "acme").await;
        assert_eq!(
            store.changed_since(0).await.unwrap(),
            Changes::Since(vec![("acme".into(), version)])
        );
        assert_eq!(claim(&store, 0, 99, &[]).await.len(), 60);
        assert_eq!((ledger(&store).await.len(), leases(&store).await), (60, vec![(0, 60, false)]));
    }
}
