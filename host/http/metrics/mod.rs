//! Prometheus metrics. No label takes more values than a constant allows.

mod deployment;

use std::fmt;
use std::time::Duration;

use axum::http::StatusCode;
use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::admin::measures::Measures;

pub(super) const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;

/// What this process has served.
pub(super) struct Metrics {
    requests: Family<Labels, Counter>,
    durations: Family<Labels, Histogram, fn() -> Histogram>,
    pub enqueued: Counter,
    pub claimed: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            requests: Family::default(),
            durations: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.001, 4.0, 9))
            }),
            enqueued: Counter::default(),
            claimed: Counter::default(),
        }
    }
}

impl Metrics {
    /// `route` is the pattern that matched, never the path.
    pub fn observe(&self, route: &str, status: StatusCode, took: Duration) {
        let answered = labels([("route", route), ("status", status.as_str())]);
        self.requests.get_or_create(&answered).inc();
        self.durations
            .get_or_create(&labels([("route", route)]))
            .observe(took.as_secs_f64());
    }

    /// Without `measures`, the database is down.
    pub fn render(&self, measures: Option<&Measures>) -> Result<String, fmt::Error> {
        let mut registry = Registry::with_prefix("turnwise");
        registry.register("http_requests", "Requests answered", self.requests.clone());
        registry.register(
            "http_request_duration_seconds",
            "Time to answer, a claim's wait included",
            self.durations.clone(),
        );
        registry.register(
            "http_tasks_enqueued",
            "Tasks accepted by this server",
            self.enqueued.clone(),
        );
        registry.register(
            "http_tasks_claimed",
            "Tasks handed out by this server",
            self.claimed.clone(),
        );
        let up = Gauge::<i64>::default();
        up.set(measures.is_some().into());
        registry.register("database_up", "Whether the database gave the counts", up);
        if let Some(measures) = measures {
            deployment::register(&mut registry, measures);
        }
        let mut page = String::new();
        text::encode(&mut page, &registry)?;
        Ok(page)
    }
}

/// The encoder writes values as they are, so they are escaped here.
fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    let escape = |value: &str| {
        value
            .replace('\\', r"\\")
            .replace('"', r#"\""#)
            .replace('\n', r"\n")
    };
    pairs
        .into_iter()
        .map(|(name, value)| (name, escape(value)))
        .collect()
}
