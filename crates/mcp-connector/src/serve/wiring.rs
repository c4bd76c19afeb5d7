//! Picks the implementation of each of the service's ports.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use classifier::{Classifier, Offline, WithModel};
use connector_adapters::{McpUpstream, ModelClient};
use connector_cli::DataDir;
use connector_service::{Parts, Secret, ports::Store};
use mcp_transport::{Guard, HttpClient, Proxy};

use crate::config::Config;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Everything that the service reaches out with. Making it checks the settings and opens nothing.
pub(crate) struct Outbound {
    http: HttpClient,
    model: Option<Arc<ModelClient>>,
}

impl Outbound {
    pub(crate) fn new(config: &Config, data: &DataDir) -> Result<Self> {
        let http = http_client(config, data)?;
        let model = config.model.clone().map(|settings| ModelClient::new(http.clone(), settings));
        Ok(Self { model: model.transpose()?.map(Arc::new), http })
    }

    pub(super) fn parts(&self, config: &Config, store: Arc<dyn Store>) -> Parts {
        let classifier: Arc<dyn Classifier> = match &self.model {
            Some(model) if config.classify_with_model => Arc::new(WithModel::new(model.clone())),
            _ => Arc::new(Offline),
        };
        let mut parts =
            Parts::new(store, Arc::new(McpUpstream::new(self.http.clone())), classifier);
        parts.judge = self.model.clone().map(|model| model as _);
        parts
    }
}

fn http_client(config: &Config, data: &DataDir) -> Result<HttpClient> {
    let mut allowed = config.allow_network.clone();
    for place in data.allowed_network()? {
        allowed.push(
            place
                .parse()
                .with_context(|| format!("in {}", data.allowed_network_file().display()))?,
        );
    }
    let mut http = HttpClient::builder(Guard::new(allowed));
    for file in &config.private_cas {
        let context = || format!("privateCas: {}", file.display());
        http =
            http.private_ca(&std::fs::read(file).with_context(context)?).with_context(context)?;
    }
    if let Some(proxy) = &config.proxy {
        http = http.proxy(Proxy::new(proxy.url.expose(), &proxy.bypass.join(","))?);
    }
    Ok(http.build())
}

pub(super) fn settings(
    config: &Config,
    operator_key: Secret,
    public_url: &str,
) -> connector_service::Config {
    let seconds = |seconds: std::num::NonZeroU32| Duration::from_secs(seconds.get().into());
    let mut settings = connector_service::Config::default();
    settings.operator_key = Some(operator_key);
    settings.public_url = public_url.trim_end_matches('/').into();
    settings.plans.extend(config.plans.clone());
    settings.workspace_defaults = config.workspace_defaults.clone();
    settings.confirmation_ttl =
        config.confirmation_ttl_seconds.map_or(settings.confirmation_ttl, seconds);
    settings.check_interval =
        config.check_interval_seconds.map_or(settings.check_interval, seconds);
    settings.retention =
        config.retention_days.map_or(settings.retention, |days| DAY * days.get().into());
    settings
}
