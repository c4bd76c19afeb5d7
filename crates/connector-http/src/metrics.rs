//! `/metrics`, for Prometheus.

use std::fmt;

use aide::axum::{ApiRouter, routing::get_with};
use axum::{
    extract::State,
    response::{IntoResponse, Response},
};
use connector_service::{Service, Statistics};
use connector_web::Problem;
use http::{StatusCode, header::CONTENT_TYPE};
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, NoLabelSet, text},
    metrics::MetricType,
    registry::Registry,
};

use crate::{auth::Bearer, rest::doc};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) fn routes() -> ApiRouter<Service> {
    let summary = "This replica's metrics, for the operator's key or the metrics key";
    ApiRouter::new().api_route(
        "/metrics",
        get_with(metrics, |operation| doc("metrics", summary)(operation).response::<200, String>()),
    )
}

async fn metrics(State(service): State<Service>, Bearer(key): Bearer) -> Result<Response, Problem> {
    let statistics = service.statistics(key.expose()).await?;
    let (mut registry, mut body) = (Registry::with_prefix("mcp_connector"), String::new());
    registry.register_collector(Box::new(Scrape(statistics)));
    text::encode(&mut body, &registry)
        .map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], body).into_response())
}

#[derive(Debug)]
struct Scrape(Statistics);

impl Collector for Scrape {
    fn encode(&self, mut out: DescriptorEncoder<'_>) -> fmt::Result {
        let Statistics { calls, refusals, decisions, deliveries, credits, durations, .. } = &self.0;
        let out = &mut out;
        counter(out, "calls", "Answers to calls.", ["class", "outcome"], calls)?;
        counter(out, "refusals", "Calls that a gate stopped.", ["gate"], refusals)?;
        counter(out, "decisions", "People's decisions on held calls.", ["outcome"], decisions)?;
        let help = "Attempts to send an email or call a webhook.";
        counter(out, "deliveries", help, ["channel", "result"], deliveries)?;
        out.encode_descriptor("credits", "Credits charged.", None, MetricType::Counter)?
            .encode_counter::<NoLabelSet, _, u64>(credits, None)?;
        let help = "Stored records that are damaged, or too new for this replica.";
        out.encode_descriptor("unreadable_records", help, None, MetricType::Counter)?
            .encode_counter::<NoLabelSet, _, u64>(&self.0.unreadable_records, None)?;

        let (name, help) = ("call_duration_seconds", "How long charged calls took.");
        let mut family = out.encode_descriptor(name, help, None, MetricType::Histogram)?;
        for (class, of_class) in durations {
            let count = of_class.buckets.iter().map(|(_, count)| count).sum();
            family.encode_family(&[("class", *class)])?.encode_histogram::<NoLabelSet>(
                of_class.seconds,
                count,
                &of_class.buckets,
                None,
            )?;
        }

        out.encode_descriptor("ready", "Whether it can serve calls.", None, MetricType::Gauge)?
            .encode_gauge(&i64::from(self.0.is_ready))?;
        out.encode_descriptor("build", "The program.", None, MetricType::Info)?
            .encode_info(&[("version", env!("CARGO_PKG_VERSION"))])
    }
}

fn counter<const N: usize>(
    out: &mut DescriptorEncoder<'_>,
    name: &str,
    help: &str,
    labels: [&'static str; N],
    series: &[([&'static str; N], u64)],
) -> fmt::Result {
    let mut family = out.encode_descriptor(name, help, None, MetricType::Counter)?;
    series.iter().try_for_each(|(values, count)| {
        let labels: Vec<_> = labels.into_iter().zip(*values).collect();
        family.encode_family(&labels)?.encode_counter::<NoLabelSet, _, u64>(count, None)
    })
}
