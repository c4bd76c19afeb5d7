//! The mail server and the collector of traces, from the configuration.

use std::sync::Arc;

use anyhow::{Context, Result};
use connector_adapters::{OtlpTracer, SmtpMailer};
use http::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use super::wiring::http_client;
use crate::config::Config;

pub(super) fn mailer(config: &Config) -> Result<Option<Arc<SmtpMailer>>> {
    let Some(url) = &config.smtp_url else { return Ok(None) };
    let public = config.public_url.as_deref().and_then(|url| Url::parse(url).ok());
    let host = public.as_ref().and_then(Url::domain);
    let domain = host.unwrap_or("localhost");
    let default = || format!("mcp-connector <mcp-connector@{domain}>");
    let from = config.email_from.clone().unwrap_or_else(default);
    Ok(Some(Arc::new(SmtpMailer::on_host(url.expose(), &from, host)?)))
}

pub(super) fn tracer(config: &Config) -> Result<Option<Arc<OtlpTracer>>> {
    let Some(url) = &config.otlp_url else { return Ok(None) };
    let advice = "otlpUrl should look like http://localhost:4318";
    let url = Url::parse(url.expose()).context(advice)?;
    let (host, port) = url.host_str().zip(url.port_or_known_default()).context(advice)?;
    // A client of its own: naming a collector must not open it to connectors and webhooks.
    let http = http_client(config, vec![format!("{host}:{port}").parse().context(advice)?])?;
    let mut headers = HeaderMap::new();
    for (name, value) in &config.otlp_headers {
        let context = || format!("otlpHeaders: {name}");
        let mut value = HeaderValue::try_from(value.expose()).with_context(context)?;
        value.set_sensitive(true);
        headers.insert(HeaderName::try_from(name).with_context(context)?, value);
    }
    let tracer = OtlpTracer::new(http, url.as_str(), headers, config.trace_ratio.unwrap_or(1.0));
    Ok(Some(Arc::new(tracer.context("otlpUrl")?)))
}
