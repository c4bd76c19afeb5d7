//! A client of the REST API that sends each request to any replica.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use reqwest::{Client, Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Instant, sleep};

pub(crate) const OPERATOR_KEY: &str = "the-soak-operator-key";

/// What has not happened after this long is taken never to happen. Leases last 15 seconds.
pub(crate) const PATIENCE: Duration = Duration::from_secs(90);
pub(crate) const PAUSE: Duration = Duration::from_millis(100);
/// After this, every replica knows of a change.
pub(crate) const PROPAGATION: Duration = Duration::from_millis(1_100);

#[derive(Clone)]
pub(crate) struct Api {
    client: Client,
    /// None for a replica that is down.
    urls: Arc<Mutex<Vec<Option<String>>>>,
}

/// A request under `/v1/workspaces`.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub(crate) key: &'a str,
    pub(crate) method: &'a Method,
    pub(crate) path: &'a str,
    pub(crate) body: Option<&'a Value>,
}

/// An answer that is neither a success nor says to try again.
#[derive(Debug, thiserror::Error)]
#[error("the status was {0}")]
pub(crate) struct Rejected(StatusCode);

impl Rejected {
    pub(crate) fn is(error: &anyhow::Error, status: StatusCode) -> bool {
        error.downcast_ref().is_some_and(|Self(found)| *found == status)
    }
}

impl<'a> Request<'a> {
    pub(crate) fn get(path: &'a str) -> Self {
        Self { key: OPERATOR_KEY, method: &Method::GET, path, body: None }
    }

    pub(crate) fn post(path: &'a str, body: &'a Value) -> Self {
        Self { key: OPERATOR_KEY, method: &Method::POST, path, body: Some(body) }
    }
}

impl Api {
    pub(crate) fn new(replicas: usize) -> Result<Self> {
        #[expect(deprecated, reason = "ring builds everywhere without CMake")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = Client::builder()
            .tls_certs_only([])
            .no_proxy()
            .timeout(Duration::from_secs(5))
            .build()?;
        Ok(Self { client, urls: Arc::new(Mutex::new(vec![None; replicas])) })
    }

    /// A client of one replica alone, until that restarts.
    pub(crate) fn only(&self, replica: usize) -> Self {
        let urls = Arc::new(Mutex::new(vec![self.urls.lock()[replica].clone()]));
        Self { client: self.client.clone(), urls }
    }

    pub(crate) fn set_url(&self, replica: usize, url: Option<String>) {
        self.urls.lock()[replica] = url;
    }

    pub(crate) async fn becomes_ready(&self, replica: usize) -> bool {
        let (url, deadline) = (self.urls.lock()[replica].clone(), Instant::now() + PATIENCE);
        while let Some(url) = url.as_ref().filter(|_| Instant::now() < deadline) {
            let response = self.client.get(format!("{url}/readyz")).send().await;
            if response.is_ok_and(|response| response.status().is_success()) {
                return true;
            }
            sleep(PAUSE).await;
        }
        false
    }

    /// One try. None if there was no answer, or one that says to try again.
    pub(crate) async fn attempt(&self, request: Request<'_>) -> Result<Option<Value>> {
        let Request { key, method, path, body } = request;
        let url = {
            let urls = self.urls.lock();
            urls[rand::random_range(..urls.len())].clone()
        };
        let Some(url) = url else { return Ok(None) };
        let mut request = self.client.request(method.clone(), format!("{url}/v1/workspaces{path}"));
        if let Some(body) = body {
            request = request.json(body);
        }
        let Ok(response) = request.bearer_auth(key).send().await else { return Ok(None) };
        let status = response.status();
        let Ok(text) = response.text().await else { return Ok(None) };
        match status {
            StatusCode::SERVICE_UNAVAILABLE => Ok(None),
            StatusCode::NO_CONTENT => Ok(Some(Value::Null)),
            _ if status.is_success() => Ok(Some(serde_json::from_str(&text)?)),
            _ => Err(Rejected(status)).with_context(|| format!("{method} {path}: {text}")),
        }
    }

    /// Tries until there is an answer.
    pub(crate) async fn insist(&self, request: Request<'_>) -> Result<Value> {
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            if let Some(answer) = self.attempt(request).await? {
                return Ok(answer);
            }
            sleep(PAUSE).await;
        }
        bail!("{} {} was never answered", request.method, request.path)
    }

    /// Every item of a paged list.
    pub(crate) async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        field: &str,
    ) -> Result<Vec<T>> {
        let (mut items, mut cursor) = (Vec::new(), String::new());
        loop {
            let mut page = self.insist(Request::get(&format!("{path}?limit=1000{cursor}"))).await?;
            items.extend(serde_json::from_value::<Vec<T>>(page[field].take())?);
            match page["nextCursor"].as_str() {
                Some(next) => cursor = format!("&cursor={next}"),
                None => return Ok(items),
            }
        }
    }
}
